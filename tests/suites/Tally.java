package suites;

import org.scalatest.Reporter;
import org.scalatest.events.Event;
import org.scalatest.events.SuiteCompleted;
import org.scalatest.events.TestFailed;
import org.scalatest.events.TestSucceeded;

/** Prints a line for each test. One that never made a provider of ours does not count as passed. */
public final class Tally implements Reporter {
  public Tally() {}

  @Override
  public void apply(Event event) {
    if (event instanceof TestSucceeded test) {
      long start = test.timeStamp() - (Long) test.duration().get();
      print(
          Redirect.wasUsed(start, test.timeStamp()) ? "passed" : "unrelated", test.testName(), "");
    } else if (event instanceof TestFailed test) {
      print("failed", test.testName(), test.message());
    } else if (event instanceof SuiteCompleted) {
      print("finished", "", "");
    }
  }

  private static void print(String verdict, String name, String message) {
    String line = message.replaceAll("\\s+", " ");
    String start = line.substring(0, Math.min(line.length(), 600));
    System.out.println("\nTALLY\t" + verdict + "\t" + name.replaceAll("\\s+", " ") + "\t" + start);
  }
}
