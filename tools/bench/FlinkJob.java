import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs files of SQL in Flink's cheapest way: in one process, as batches, on one thread, with no
 * copies between operators and with room for its hash tables. Beside each file it writes the
 * nanoseconds of CPU that the process took for it. A file named *.stream.sql runs as a stream.
 */
public final class FlinkJob {
  private static final Map<String, String> CONFIG =
      Map.of(
          "parallelism.default", "1",
          "pipeline.object-reuse", "true",
          "taskmanager.memory.managed.size", "1g",
          "table.local-time-zone", "UTC",
          "rest.bind-address", "127.0.0.1",
          "jobmanager.bind-host", "127.0.0.1",
          "taskmanager.bind-host", "127.0.0.1");

  public static void main(String[] args) throws Exception {
    OperatingSystemMXBean process = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    int status = 0;
    for (String file : args) {
      long before = process.getProcessCpuTime();
      try {
        run(file);
        Files.writeString(Path.of(file + ".cpu"), Long.toString(process.getProcessCpuTime() - before));
      } catch (Exception failure) {
        System.err.println(file + ":");
        failure.printStackTrace();
        status = 1;
      }
    }
    System.exit(status);
  }

  private static void run(String file) throws Exception {
    Configuration config = Configuration.fromMap(CONFIG);
    config.setString("execution.runtime-mode", file.endsWith(".stream.sql") ? "streaming" : "batch");
    TableEnvironment tables = TableEnvironment.create(config);
    for (String statement : Files.readString(Path.of(file)).split(";\n")) {
      tables.executeSql(statement).await();
    }
  }
}
