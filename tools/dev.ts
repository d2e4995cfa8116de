// The commands of ./dev. Each loads its own code, because some of it needs packages that it installs first.
import { buildPackage, buildRuntime } from './build.ts';
import { DevError } from './process.ts';

const commands: Record<string, (args: string[]) => Promise<void>> = {
  build: buildPackage,

  async federated(args) {
    await buildRuntime(['relaxed', 'plain']);
    await (await import('./federated.ts')).runFederated(args);
  },

  demo: async (args) => (await import('./demo.ts')).runDemo(args),
  release: async (args) => (await import('./release.ts')).makeRelease(args),
  cli: async () => (await import('./native.ts')).buildCommand(),
  studio: async (args) => (await import('./studio.ts')).runStudio(args),
  bench: async (args) => (await import('./bench.ts')).runBench(args),
  example: async (args) => (await import('./examples.ts')).runExample(args),
  fuzz: async (args) => (await import('./fuzz.ts')).runFuzz(args),
  test: async (args) => (await import('./test.ts')).runTests(args),
  lint: async () => (await import('./lint.ts')).lint(),
  format: async () => (await import('./lint.ts')).format(),
  fixtures: async () => (await import('./fixtures.ts')).makeFixtures(),
};

const [name = '', ...args] = process.argv.slice(2);
try {
  await commands[name]?.(args);
} catch (error) {
  if (!(error instanceof DevError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
