package io.statekeep.spark;

import org.apache.spark.sql.sources.DataSourceRegister;

/**
 * Not a data source. Spark makes one of each whenever a query names a format, so this can say that
 * the jar is the wrong one even on a Spark that cannot load the providers' classes.
 */
public final class VersionNotice implements DataSourceRegister {
  static {
    String complaint = Compatibility.wrongSpark();
    if (complaint != null) {
      System.err.println("statekeep: " + complaint);
    }
  }

  public VersionNotice() {}

  @Override
  public String shortName() {
    return "statekeep-version-notice";
  }
}
