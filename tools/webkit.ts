// Drives WebKitGTK, which has Safari's engine, through the W3C WebDriver protocol.
import { DevError } from './process.ts';
import { freePort, Service } from './services.ts';

export interface WebKit {
  goTo(url: string): Promise<unknown>;
  /** Waits for a promise. */
  evaluate(expression: string): Promise<unknown>;
  close(): Promise<void>;
}

export async function launchWebKit(env: Record<string, string> = {}): Promise<WebKit> {
  const port = await freePort();
  const command = [process.env.GRADLET_WEBKIT ?? 'WebKitWebDriver', '--host=127.0.0.1', `--port=${port}`];
  // It has no headless mode, and a virtual display has no GPU.
  const driver = new Service('xvfb-run', ['--auto-servernum', ...command], {
    env: { WEBKIT_DISABLE_COMPOSITING_MODE: '1', ...env },
  });
  async function post<Value>(path: string, body: object): Promise<Value> {
    const response = await fetch(`http://127.0.0.1:${port}/${path}`, { method: 'POST', body: JSON.stringify(body) });
    const { value } = (await response.json()) as { value: Value };
    if (!response.ok) throw new DevError(`WebKit's driver refused '${path}': ${JSON.stringify(value)}`);
    return value;
  }
  try {
    await driver.listening(port);
    const capabilities = { alwaysMatch: { timeouts: { script: 300_000 } } };
    const { sessionId } = await post<{ sessionId: string }>('session', { capabilities });
    return {
      goTo: (url) => post(`session/${sessionId}/url`, { url }),
      evaluate: (expression) => post(`session/${sessionId}/execute/sync`, { script: `return ${expression}`, args: [] }),
      close: () => driver.stop(),
    };
  } catch (error) {
    await driver.stop();
    throw error;
  }
}
