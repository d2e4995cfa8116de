import { requireOptions } from '../base/checks.js';
import type { ModelInspection } from '../types/inspection.js';
import type { ExternalData, LoadOptions, Source } from '../types/source.js';
import { open, splitLoadOptions } from './open.js';

/** Describes a model, even one that cannot run. */
export async function inspectModel(
  source: Source,
  options: LoadOptions & { externalData?: readonly ExternalData[] } = {},
): Promise<ModelInspection> {
  requireOptions(options, 'options', ['externalData', 'onProgress', 'signal', 'cache']);
  const [loading, { externalData }] = splitLoadOptions(options);
  const { link, description } = await open('inspection', [source, externalData], loading);
  await link.call('release', []);
  return description;
}
