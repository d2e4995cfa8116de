import { useEffect, useMemo } from 'preact/hooks';
import { inputOf, pictureOf } from '../../project/project.ts';
import type { Example } from '../../project/schema.ts';
import { useWork } from './work.ts';

export function Picture({ blob, alt }: { blob: Blob; alt: string }) {
  const url = useMemo(() => URL.createObjectURL(blob), [blob]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return <img class="picture" src={url} alt={alt} decoding="async" draggable={false} />;
}

export function ExamplePicture({ example }: { example: Example }) {
  const { blobs } = useWork().open;
  const { picture } = example;
  return <Picture blob={useMemo(() => pictureOf({ picture }, blobs), [picture, blobs])} alt={inputOf(example)} />;
}
