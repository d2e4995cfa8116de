// A static server on loopback.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname, join, normalize } from 'node:path';

const CONTENT_TYPES: Record<string, string> = {
  '.css': 'text/css',
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
};

export const ISOLATION = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

export interface Served {
  url: string;
  server: Server;
}

/** `read` gets a path that cannot lead above /, with index.html after a folder's. */
export async function serve(
  read: (path: string) => Promise<Buffer | string>,
  headers: Record<string, string>,
  port = 0,
): Promise<Served> {
  const server = createServer(async (request, response) => {
    const path = normalize((request.url ?? '/').replace(/^\/*([^?]*).*/, '/$1')).replace(/\/$/, '/index.html');
    const body = await read(path).catch(() => undefined);
    const type = body === undefined ? 'text/plain' : (CONTENT_TYPES[extname(path)] ?? 'application/octet-stream');
    const length = Buffer.byteLength(body ?? '');
    response
      .writeHead(body === undefined ? 404 : 200, { 'Content-Type': type, 'Content-Length': length, ...headers })
      .end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, server };
}

export function serveFolder(folder: string, headers: Record<string, string>, port = 0): Promise<Served> {
  return serve((path) => readFile(join(folder, path)), headers, port);
}
