// What the CommonJS build has for import.meta.url.
import { pathToFileURL } from 'node:url';

const scriptUrl: string = pathToFileURL(__filename).href;

export { scriptUrl as 'import.meta.url' };
