import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs a file of SQL in Flink's cheapest way: in one process, as a batch, on one thread, with no
 * copies between operators and with room for its hash tables.
 */
public final class FlinkJob {
  private static final Map<String, String> CONFIG =
      Map.of(
          "execution.runtime-mode", "batch",
          "parallelism.default", "1",
          "pipeline.object-reuse", "true",
          "taskmanager.memory.managed.size", "1g",
          "table.local-time-zone", "UTC",
          "rest.bind-address", "127.0.0.1",
          "jobmanager.bind-host", "127.0.0.1",
          "taskmanager.bind-host", "127.0.0.1");

  public static void main(String[] args) throws Exception {
    TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(CONFIG));
    for (String statement : Files.readString(Path.of(args[0])).split(";\n")) {
      tables.executeSql(statement).await();
    }
  }
}
