import com.yahoo.labs.samoa.instances.Instance;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;
import moa.streams.ArffFileStream;

/**
 * Loads the ARFF file named by its argument. Then, for each MOA learner named on a line of standard
 * input, makes one test-then-train pass and prints the correct predictions and the CPU nanoseconds.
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
            Classifier learner =
                    (Classifier) ClassOption.cliStringToObject(request, Classifier.class, null);
            learner.setModelContext(file.getHeader());
            learner.prepareForUse();
            System.gc(); // No pass pays for the garbage of the one before.

            long start = cpuNanoseconds();
            int correct = testThenTrain(learner, rows);
            System.out.println(correct + " " + (cpuNanoseconds() - start));
        }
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
}
