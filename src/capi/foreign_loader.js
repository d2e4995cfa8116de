// The end of gradlet/engine.mjs: what onnxruntime-web's own JavaScript expects of the module that it drives.

// It takes pointers as they come, and those above 2 GiB come negative.
for (const [name, call] of Object.entries(Module)) {
  if (/^_(Ort|Gradlet)/.test(name)) Module[name] = (...values) => call(...values) >>> 0;
}

// It frees memory that it took from the stack, which lies below the heap.
const stackEnd = Module.stackSave();
const freeFromHeap = Module._free;
Module._free = (pointer) => {
  if (pointer >>> 0 > stackEnd) freeFromHeap(pointer);
};
