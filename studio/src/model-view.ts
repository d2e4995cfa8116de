// Lists what a model takes, gives and holds.
import type { NodeProblem, ParameterDescription } from 'gradlet';
import { byId, element, scrolling } from './dom.ts';
import type { Model } from './model.ts';
import { counted, shapeText } from './words.ts';

function listing(title: string, rows: readonly (Node | string)[][], open = false): HTMLElement[] {
  if (rows.length === 0) return [];
  const table = element('table', { className: 'listing' });
  for (const cells of rows) table.append(element('tr', {}, ...cells.map((cell) => element('td', {}, cell))));
  return [element('details', { open }, element('summary', {}, title), scrolling(table))];
}

function parameterRow({ name, type, dims, trainable }: ParameterDescription, isFixed: boolean): (Node | string)[] {
  const disabled = isFixed || !type.includes('float');
  const box = element('input', { type: 'checkbox', name: 'ticked', value: name, checked: trainable, disabled });
  return [element('label', {}, box, ` ${name}`), shapeText(dims)];
}

const problemRows = (problems: readonly NodeProblem[]): string[][] =>
  problems.map(({ node, operator, reason }) => [`${operator} ${node}`, reason]);

export function showModel(model: Model | undefined): void {
  const view = byId('model-view');
  view.replaceChildren();
  if (model === undefined) return;
  const { inputs, outputs, parameters, unsupported, notDifferentiable } = model.inspection;
  const size = parameters.reduce((sum, { dims }) => sum + dims.reduce((product, length) => product * length, 1), 0);
  const values = [
    ...inputs.map((value) => ({ ...value, role: 'in' })),
    ...outputs.map((value) => ({ ...value, role: 'out' })),
  ];
  const extras = `${model.artifacts ? ', as ONNX Runtime artifacts' : ''}${model.checkpoint ? ', from your checkpoint' : ''}`;
  view.append(
    element('p', {}, element('strong', {}, model.name), ` has ${counted(size, 'weight')}${extras}.`),
    ...listing(
      `Unsupported, so it cannot train: ${counted(unsupported.length, 'node')}`,
      problemRows(unsupported),
      true,
    ),
    ...listing(`No gradient passes ${counted(notDifferentiable.length, 'node')}`, problemRows(notDifferentiable), true),
    ...listing(
      'Inputs and outputs',
      values.map(({ role, name, type, dims }) => [`${role}: ${name}`, `${type} ${shapeText(dims)}`]),
      true,
    ),
    ...listing(
      `${counted(parameters.length, 'parameter')}; the ticked ones train`,
      parameters.map((parameter) => parameterRow(parameter, Boolean(model.artifacts))),
    ),
  );
}
