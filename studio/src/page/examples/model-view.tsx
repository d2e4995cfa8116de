// What a user's own model takes, gives and holds.
import type { ParameterDescription } from 'gradlet';
import { sizeOf } from '../../../../js/src/data/npy.ts';
import type { ModelSummary } from '../../common/messages.ts';
import { counted, shapeText } from '../../common/words.ts';
import { Checkbox } from '../parts/fields.tsx';
import { Pages } from '../parts/layout.tsx';
import { useWork } from '../parts/work.ts';
import { Grid } from './grid.tsx';

const ROWS_ON_A_PAGE = 20;

function Listing({
  title,
  columns,
  rows,
  isOpen,
}: {
  title: string;
  columns: string[];
  rows: string[][];
  isOpen?: boolean;
}) {
  if (rows.length === 0) return null;
  return (
    <details open={isOpen}>
      <summary>{title}</summary>
      <Pages items={rows} size={ROWS_ON_A_PAGE} noun="lines">
        {(shown) => <Grid label={title} columns={columns} rows={shown} />}
      </Pages>
    </details>
  );
}

function Parameters({ parameters, isFixed }: { parameters: readonly ParameterDescription[]; isFixed: boolean }) {
  const { ownFiles } = useWork().additions;
  const ticked = ownFiles.choices?.ticked ?? [];
  const tick = (name: string, isTicked: boolean) =>
    ownFiles.choose({
      scope: 'ticked',
      ticked: isTicked ? [...ticked, name] : ticked.filter((other) => other !== name),
    });
  return (
    <details>
      <summary>{counted(parameters.length, 'parameter')}; the ticked ones train</summary>
      <Pages items={parameters} size={ROWS_ON_A_PAGE} noun="parameters">
        {(shown) =>
          shown.map(({ name, type, dims }) => (
            <Checkbox
              key={name}
              label={`${name} ${shapeText(dims)}`}
              value={ticked.includes(name)}
              disabled={isFixed || !type.includes('float')}
              onChange={(isTicked) => tick(name, isTicked)}
            />
          ))
        }
      </Pages>
    </details>
  );
}

export function ModelView({ model: { name, inspection, isArtifacts, hasCheckpoint } }: { model: ModelSummary }) {
  const { inputs, outputs, parameters, notDifferentiable } = inspection;
  const size = parameters.reduce((total, { dims }) => total + sizeOf(dims), 0);
  const values = Object.entries({ In: inputs, Out: outputs }).flatMap(([role, list]) =>
    list.map((value) => [role, value.name, `${value.type} ${shapeText(value.dims)}`]),
  );
  return (
    <>
      <p>
        <b>{name}</b> has {counted(size, 'weight')}
        {isArtifacts && ', as ONNX Runtime artifacts'}
        {hasCheckpoint && ', from your checkpoint'}.
      </p>
      <Listing
        title={`No gradient passes ${counted(notDifferentiable.length, 'node')}`}
        columns={['Node', 'Reason']}
        rows={notDifferentiable.map(({ operator, node, reason }) => [`${operator} ${node}`, reason])}
        isOpen
      />
      <Listing title="Inputs and outputs" columns={['Role', 'Name', 'Type']} rows={values} isOpen />
      <Parameters parameters={parameters} isFixed={isArtifacts} />
    </>
  );
}
