// The `proxy` suite repeats the `node` suite with every session in the worker.
import { env } from 'gradlet';

env.wasm.proxy = process.env.GRADLET_TEST_PROXY === 'true';
