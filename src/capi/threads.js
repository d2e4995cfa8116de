// Emscripten's --pre-js for the threaded engines. The package starts the workers (js/src/engine/threads.ts), because
// each host and bundler has its own way, and it tells the script which side it is on.
ENVIRONMENT_IS_PTHREAD = Module.isThread;

// biome-ignore lint/correctness/noUnusedVariables: Emscripten's code calls this in place of the global class.
function Worker() {
  return Module.startThread();
}
