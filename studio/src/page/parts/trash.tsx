import { quoted } from '../../common/words.ts';
import { SingleClickButton } from './fields.tsx';

interface TrashProps<Item> {
  title: string;
  items: readonly Item[];
  nameOf(item: Item): string;
  onRestore(item: Item): unknown;
  onErase(item: Item): unknown;
}

/** What has been deleted waits here until the user deletes it for good. */
export function Trash<Item>({ title, items, nameOf, onRestore, onErase }: TrashProps<Item>) {
  if (items.length === 0) return null;
  const erase = (item: Item) =>
    confirm(`Delete ${quoted(nameOf(item))} for good? This cannot be undone.`) && onErase(item);
  return (
    <details>
      <summary>
        {title} ({items.length})
      </summary>
      <ul class="plain lines">
        {items.map((item) => (
          <li key={item} class="row">
            <span class="grow">{nameOf(item)}</span>
            <SingleClickButton onClick={() => onRestore(item)}>Restore</SingleClickButton>
            <SingleClickButton class="danger" onClick={() => erase(item)}>
              Delete for good
            </SingleClickButton>
          </li>
        ))}
      </ul>
    </details>
  );
}
