import com.yahoo.labs.samoa.instances.Instance;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;
import moa.streams.ArffFileStream;

/**
 * Loads the ARFF file named by its argument. Each line of standard input asks for a test-then-train
 * pass: the most rows, a number of segments, and a MOA learner. The answer is a line per segment:
 * its rows, its correct predictions, its CPU nanoseconds, and the learner's bytes at its end.
 */
public final class MoaDriver {
    public static void main(String[] arguments) throws Exception {
        ArffFileStream file = new ArffFileStream(arguments[0], -1);
        List<Instance> rows = new ArrayList<>();
        while (file.hasMoreInstances()) {
            rows.add(file.nextInstance().getData());
        }

        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            String[] words = request.split(" ", 3);
            int count = Math.min(Integer.parseInt(words[0]), rows.size());
            pass(words[2], file, rows.subList(0, count), Integer.parseInt(words[1]));
        }
    }

    private static void pass(String name, ArffFileStream file, List<Instance> rows, int segments)
            throws Exception {
        Classifier learner =
                (Classifier) ClassOption.cliStringToObject(name, Classifier.class, null);
        long heapBefore = liveHeapBytes();
        learner.setModelContext(file.getHeader());
        learner.prepareForUse();
        for (int segment = 0; segment < segments; segment++) {
            List<Instance> part =
                    rows.subList(
                            rows.size() * segment / segments,
                            rows.size() * (segment + 1) / segments);
            long start = cpuNanoseconds();
            int correct = testThenTrain(learner, part);
            long nanoseconds = cpuNanoseconds() - start;
            long bytes = liveHeapBytes() - heapBefore;
            System.out.println(part.size() + " " + correct + " " + nanoseconds + " " + bytes);
        }
        Reference.reachabilityFence(learner);
        Reference.reachabilityFence(rows);
    }

    private static int testThenTrain(Classifier learner, List<Instance> rows) {
        int correct = 0;
        for (Instance row : rows) {
            if (Utils.maxIndex(learner.getVotesForInstance(row)) == (int) row.classValue()) {
                correct++;
            }
            learner.trainOnInstance(row);
        }
        return correct;
    }

    private static long cpuNanoseconds() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    /** The heap in use just as a full collection ended. */
    private static long liveHeapBytes() {
        System.gc();
        return ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP)
                .mapToLong(pool -> pool.getCollectionUsage().getUsed())
                .sum();
    }
}
