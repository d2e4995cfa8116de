// Edits the JavaScript that Emscripten writes for each build of the engine.
import type { Build } from '../js/src/base/variants.ts';
import { DevError } from './process.ts';

type Edit = [pattern: RegExp, replacement: string];

/** Computed, so that bundlers for browsers neither look for the module nor split their output at it. */
const importFromNode = (name: string): string =>
  `Promise.resolve(process.getBuiltinModule?.("${name}")??` +
  `import(/* webpackIgnore: true */ /* @vite-ignore */ ["node","${name}"].join(":")))`;

const EVERY_BUILD: Edit[] = [[/import\("module"\)/, importFromNode('module')]];

const threadedEdits = (variant: Build): Edit[] => [
  // Vite builds workers as plain scripts, which cannot have a top-level await.
  [
    /^if \(isNode\) isPthread = \(await import\('worker_threads'\)\).*$/m,
    `if (isNode) ${importFromNode('worker_threads')}.then(({ workerData }) => workerData === 'em-pthread' && Module());`,
  ],
  // webpack names a worker's chunk after the worker, and two chunks cannot share a name.
  [/name:"em-pthread"/g, `name:"em-pthread-${variant}"`],
  // Emscripten would wait for ever for a worker that cannot load.
  [
    /var ENVIRONMENT_IS_WEB=/,
    'var NodeWorker;function failToLoad(e){e.preventDefault?.();for(const idle of PThread.unusedWorkers)idle.terminate();' +
      "readyPromise.catch(()=>{});readyPromiseReject(new Error(e.message||'a worker is forbidden or could not be fetched.'))}$&",
  ],
  [/worker\.onerror=e=>\{/, '$&if(!worker.loaded)return failToLoad(e);'],
  [/PThread\.unusedWorkers\.push\(worker\)\},getNewWorker/, 'worker.onerror=failToLoad;$&'],
  // A global Worker makes other libraries take Node for a browser, and the process's flags may not suit a worker.
  [/global\.Worker=worker_threads\.Worker/, 'NodeWorker=worker_threads.Worker'],
  [
    /allocateUnusedWorker\(\)\{var worker;/,
    `$&if(NodeWorker)worker=new NodeWorker(Module["mainScriptUrlOrBlob"]??new URL("gradlet-${variant}.mjs",_scriptName),` +
      '{workerData:"em-pthread",execArgv:[]}).once("error",e=>worker.loaded||failToLoad(e));else ',
  ],
];

function edit(script: string, edits: readonly Edit[]): string {
  return edits.reduce((edited, [pattern, replacement]) => {
    if (edited.search(pattern) < 0) throw new DevError(`Emscripten's output no longer has ${pattern}.`);
    return edited.replace(pattern, replacement);
  }, script);
}

export function adaptGlue(script: string, variant: Build): string {
  return edit(script, [...EVERY_BUILD, ...(variant.endsWith('-threads') ? threadedEdits(variant) : [])]);
}

/** Leaves out the ending that makes the file a thread's script as well as a module. */
export function factoryOnly(script: string): string {
  return edit(script, [[/(export default Module;).*/s, '$1']]);
}
