import java.io.File;
import java.util.Arrays;
import org.apache.mahout.cf.taste.impl.model.file.FileDataModel;
import org.apache.mahout.cf.taste.impl.recommender.slopeone.SlopeOneRecommender;

/** Takes a ratings file and users. Prints the build's seconds and the median milliseconds of a top 10. */
public class MahoutSlopeOne {
    public static void main(String[] arguments) throws Exception {
        var ratings = new FileDataModel(new File(arguments[0]));
        long start = System.nanoTime();
        var recommender = new SlopeOneRecommender(ratings);
        double build = (System.nanoTime() - start) / 1e9;

        double[] times = new double[arguments.length - 1];
        for (int index = 0; index < times.length; index++) {
            start = System.nanoTime();
            recommender.recommend(Long.parseLong(arguments[index + 1]), 10);
            times[index] = (System.nanoTime() - start) / 1e6;
        }
        Arrays.sort(times);
        System.out.println(build + " " + times[times.length / 2]);
    }
}
