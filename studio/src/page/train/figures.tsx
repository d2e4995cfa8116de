/** A figure that is not known yet shows as a dash. */
export function Figures({ figures }: { figures: Record<string, string | undefined> }) {
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value ?? '–'}</dd>
        </div>
      ))}
    </dl>
  );
}
