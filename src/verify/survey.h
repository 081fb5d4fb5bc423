#pragma once

#include <optional>
#include <vector>

#include "verify/store_survey.h"
#include "verify/summary.h"

namespace statekeep {

/// All that is known of a checkpoint. verify() reports it, and the plans are made from it.
struct Survey : Summary {
  Forecast forecast;  ///< Also has the diagnoses that are of no one store.
  std::vector<OperatorSurvey> operators;
  std::vector<StoreSurvey> stores;

  bool has_limit() const;
};

struct SurveyScope {
  std::optional<BatchId> horizon;  ///< As if this were the last batch.
  bool is_padded = false;          ///< As in ForecastOptions.

  /// Only the partitions whose number leaves this remainder. Part 0 reports on the logs.
  int part = 0;
  int parts = 1;
};

Survey survey(const Checkpoint& checkpoint, const VerifyOptions& options,
              const SurveyScope& scope = {});

}  // namespace statekeep
