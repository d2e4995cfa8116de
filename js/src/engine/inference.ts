import type { Loading } from '../storage/source.js';
import type { Feeds, Outputs, RunArguments, Signature } from '../types/feeds.js';
import type { SessionOptions } from '../types/session-options.js';
import type { Source } from '../types/source.js';
import { loadModel } from './model-file.js';
import { writeSessionOptions } from './ort-options.js';
import { createSession } from './provider.js';
import { openOnProvider } from './providers.js';
import { run } from './run.js';
import { EngineSession } from './session.js';

export class InferenceEngine extends EngineSession {
  readonly #signature: Signature = this.use('create', (frame, handle) => {
    const [inputs = 0, outputs = 0] = frame.results(2, (...counts) =>
      frame.call('OrtGetInputOutputCount', handle, ...counts),
    );
    return {
      inputNames: Array.from({ length: inputs }, (_, index) => frame.text('OrtGetInputName', handle, index)),
      outputNames: Array.from({ length: outputs }, (_, index) => frame.text('OrtGetOutputName', handle, index)),
    };
  });

  static async open(model: Source, options: SessionOptions, loading: Loading): Promise<InferenceEngine> {
    return new InferenceEngine(
      await openOnProvider(options, loading, 'OrtReleaseSession', async (provider) => {
        const { module, model: loaded } = await loadModel(provider, model, options.externalData, loading);
        const handle = await createSession(provider, module, (frame) =>
          frame.create(
            'GradletCreateInferenceSession',
            loaded,
            provider.configure(frame, writeSessionOptions(frame, options)),
          ),
        ).finally(() => module._GradletReleaseModel(loaded));
        return { module, handle };
      }),
    );
  }

  describe(): { executionProvider: string; signature: Signature } {
    return { executionProvider: this.executionProvider, signature: this.#signature };
  }

  run(feeds: Feeds, rest: RunArguments): Outputs {
    return this.use('run', (frame, handle) => {
      const { inputNames } = this.#signature;
      return run(
        frame,
        this.#signature,
        feeds,
        rest,
        { computesAll: false },
        ({ inputs, outputs, outputNames, options }) =>
          frame.call(
            'OrtRun',
            handle,
            frame.copyTexts(inputNames),
            inputs,
            inputNames.length,
            frame.copyTexts(outputNames),
            outputNames.length,
            outputs,
            options,
          ),
      );
    });
  }
}
