package io.statekeep.spark;

import org.apache.spark.SparkException;

/**
 * A failure in statekeep. Its message gives the condition, the file, the cause and the next step.
 */
public final class StatekeepException extends SparkException {
  private static final long serialVersionUID = 1;

  StatekeepException(String message) {
    super(message);
  }

  private StatekeepException(String message, Throwable cause) {
    super(message, cause);
  }

  /** Spark's interfaces are Scala's, and declare no exceptions. This never returns. */
  static RuntimeException raise(String message, Throwable cause) {
    return StatekeepException.<RuntimeException>unchecked(new StatekeepException(message, cause));
  }

  @SuppressWarnings("unchecked")
  private static <T extends Exception> T unchecked(Exception thrown) throws T {
    throw (T) thrown;
  }

  /** Null unless it is one of Spark's. Spark 4 calls this by its own interface. */
  public String getCondition() {
    String message = getMessage();
    boolean isSparks = message.startsWith("[") && !message.startsWith("[STATEKEEP_");
    return isSparks ? message.substring(1, message.indexOf(']')) : null;
  }
}
