package gale.storm;

/**
 * The methods of {@code LocalCluster} that had other return types in Storm 1.x.
 * It is empty here. The build replaces it with the class in {@code storm1/}.
 */
public class Storm1LocalCluster extends NimbusCalls {
    protected Storm1LocalCluster() {
        super(true);
    }
}
