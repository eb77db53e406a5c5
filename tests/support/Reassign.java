import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.common.TopicPartition;

/** Moves partitions, which the Python client can't. Arguments: brokers, then TOPIC:PARTITION:IDS. */
public class Reassign {
    public static void main(String[] args) throws Exception {
        var moves = new HashMap<TopicPartition, Optional<NewPartitionReassignment>>();
        for (String move : Arrays.copyOfRange(args, 1, args.length)) {
            String[] parts = move.split(":");
            var replicas = Arrays.stream(parts[2].split(",")).map(Integer::valueOf).toList();
            var partition = new TopicPartition(parts[0], Integer.parseInt(parts[1]));
            moves.put(partition, Optional.of(new NewPartitionReassignment(replicas)));
        }
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
            admin.alterPartitionReassignments(moves).all().get();
            while (!admin.listPartitionReassignments().reassignments().get().isEmpty()) {
                Thread.sleep(100);
            }
        }
    }
}
