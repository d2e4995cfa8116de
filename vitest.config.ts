import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const built = (name: string): string => fileURLToPath(new URL(`dist/${name}.mjs`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: {
      'gradlet/federated': built('gradlet-federated'),
      'gradlet/nn': built('gradlet-nn'),
      'gradlet/tasks': built('gradlet-tasks'),
      gradlet: built('gradlet'),
    },
  },
  test: {
    include: ['tests/**/*.test.ts'],
    setupFiles: ['tests/support/setup.ts'],
    // These only end a hang. A busy machine compiles a model's shaders for minutes.
    testTimeout: 400_000,
    hookTimeout: 400_000,
    // Node itself loads the built package, as it does for users.
    server: { deps: { external: [/\/dist\//] } },
  },
});
