// Runs Flower's programs and a proxy on loopback, with their files in one temporary folder.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { environment } from './install.ts';
import { DevError } from './process.ts';
import { freePort, Service, type ServiceOptions } from './services.ts';

export class Flower {
  readonly #programs = join(environment('flower'), 'bin');
  readonly folder = mkdtempSync(join(tmpdir(), 'gradlet-flower-'));
  readonly #services: Service[] = [];
  readonly #defaults: ServiceOptions;
  #port = 0;
  #isStopped = false;

  /** `defaults` apply to every program. */
  constructor(defaults: ServiceOptions = {}) {
    this.#defaults = defaults;
  }

  /** The SuperLink's host and port. */
  get address(): string {
    return `127.0.0.1:${this.#port}`;
  }

  /** Any program, with Flower's first on its path. */
  start(command: string, args: readonly string[], options: ServiceOptions = {}): Service {
    if (this.#isStopped) throw new DevError('Stopped.');
    const env = {
      PATH: this.#programs + delimiter + process.env.PATH,
      FLWR_TELEMETRY_ENABLED: '0',
      FLWR_DISABLE_UPDATE_CHECK: '1',
      FLWR_HOME: this.folder,
      XDG_CONFIG_HOME: this.folder,
      XDG_DATA_HOME: this.folder,
      PYTHONUNBUFFERED: '1',
      NO_PROXY: '127.0.0.1,localhost',
      no_proxy: '127.0.0.1,localhost',
      ...options.env,
    };
    const service = new Service(command, args, { ...this.#defaults, ...options, env });
    this.#services.push(service);
    return service;
  }

  /** A second one takes the first one's port. */
  async startSuperLink(...flags: string[]): Promise<Service> {
    this.#port ||= await freePort();
    writeFileSync(
      join(this.folder, 'config.toml'),
      `[superlink]\ndefault = "loopback"\n[superlink.loopback]\naddress = "${this.address}"\ninsecure = true\n`,
    );
    const args = [
      '--insecure',
      '--disable-runtime-dependency-installation',
      '--host=127.0.0.1',
      `--port=${this.#port}`,
    ];
    return this.start('flower-superlink', [...args, ...flags]).listening(this.#port);
  }

  /** The service ends when the run does. */
  runApp(folder: string, config: Record<string, string | number>, options?: ServiceOptions): Service {
    const file = join(this.folder, 'run-config.toml');
    const lines = Object.entries(config).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
    writeFileSync(file, lines.join(''));
    return this.start('flwr', ['run', folder, '--stream', '--run-config', file], options);
  }

  /** The Caddyfile may read PORT, SUPERLINK and SITE. */
  startProxy(caddyfile: string, port: number, site: string): Promise<Service> {
    const env = { PORT: String(port), SUPERLINK: this.address, SITE: site };
    return this.start('caddy', ['run', '--adapter=caddyfile', `--config=${caddyfile}`], { env }).listening(port);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all(this.#services.map((service) => service.stop()));
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
