export const signalName = (signal) => signal.replaceAll("_", " ");
