// One plan's pipelines, and the dispatches that replay it.
import { type Dispatch, STATUS_BUFFER } from './commands.js';
import { Usage } from './device.js';
import { type Pipeline, pipelineFor } from './pipelines.js';

export class Program {
  readonly #device: GPUDevice;
  readonly #dispatches: readonly Dispatch[];
  readonly #parameters: GPUBuffer;
  /** Of each dispatch's parameters. */
  readonly #offsets: number[] = [];
  #pipelines: Pipeline[] = [];
  #groups: GPUBindGroup[] = [];

  /** It can be used once this has resolved. */
  readonly compiled: Promise<void>;

  constructor(device: GPUDevice, sources: readonly string[], dispatches: readonly Dispatch[]) {
    this.#device = device;
    this.#dispatches = dispatches;
    const alignment = device.limits.minUniformBufferOffsetAlignment;
    // A binding's spare room overlaps the parameters that follow, which its shader never reads.
    let [end, size] = [0, alignment];
    for (const { parameters, parameterRoom } of dispatches) {
      this.#offsets.push(end);
      size = Math.max(size, end + parameterRoom);
      end += Math.ceil((4 * parameters.length) / alignment) * alignment;
    }
    const words = new Uint32Array(Math.max(size, end) / 4);
    for (const [index, { parameters }] of dispatches.entries())
      words.set(parameters, (this.#offsets[index] as number) / 4);
    this.#parameters = device.createBuffer({ size: words.byteLength, usage: Usage.uniform | Usage.copyTo });
    device.queue.writeBuffer(this.#parameters, 0, words);

    const pipelines = dispatches.map(({ source, buffers, writesStatus }) =>
      pipelineFor(device, sources[source] as string, [
        'uniform',
        writesStatus ? 'storage' : 'uniform',
        ...buffers.map(() => 'storage' as const),
      ]),
    );
    this.compiled = Promise.all(pipelines).then((all) => {
      this.#pipelines = all;
    });
  }

  get length(): number {
    return this.#dispatches.length;
  }

  /** For when one of its buffers has been replaced. */
  forgetBindings(): void {
    this.#groups = [];
  }

  encode(pass: GPUComputePassEncoder, index: number, bufferOf: (number: number) => GPUBuffer): void {
    const { workgroups, buffers, parameterRoom } = this.#dispatches[index] as Dispatch;
    const { pipeline, layout } = this.#pipelines[index] as Pipeline;
    this.#groups[index] ??= this.#device.createBindGroup({
      layout,
      entries: [
        { buffer: this.#parameters, offset: this.#offsets[index], size: parameterRoom },
        ...[STATUS_BUFFER, ...buffers].map((number) => ({ buffer: bufferOf(number) })),
      ].map((resource, binding) => ({ binding, resource })),
    });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, this.#groups[index]);
    pass.dispatchWorkgroups(...workgroups);
  }

  destroy(): void {
    this.#parameters.destroy();
  }
}
