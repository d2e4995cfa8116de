import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  resolve: { alias: { gradlet: fileURLToPath(new URL('dist/gradlet.mjs', import.meta.url)) } },
  test: {
    include: ['tests/**/*.test.ts'],
    setupFiles: ['tests/support/setup.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Node itself loads the built package, as it does for users.
    server: { deps: { external: [/\/dist\//] } },
  },
});
