// The 20 steps that were recorded from onnxruntime-web on its own MLP. It runs in Node and in a page.
export async function replayGolden({ TrainingSession, Tensor }, artifacts) {
  let state = 12345;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state >>> 8;
  };
  const batch = () => {
    const labels = [];
    const pixels = Array.from({ length: 16 }, () => {
      const label = next() % 10;
      labels.push(label);
      return Array.from({ length: 784 }, (_, column) => next() / (column % 10 === label ? 2 ** 24 : 2 ** 26));
    });
    return { 'input-0': new Tensor('float32', pixels.flat(), [16, 784]), labels: new Tensor('int32', labels) };
  };
  const lossOf = (outputs) => Object.values(outputs)[0].data[0];

  const session = await TrainingSession.create(artifacts);
  const losses = [];
  for (let step = 0; step < 20; step++) {
    losses.push(lossOf(await session.runTrainStep(batch())));
    await session.runOptimizerStep();
    await session.lazyResetGrad();
  }
  const evalLoss = lossOf(await session.runEvalStep(batch()));
  const { data } = await session.getContiguousParameters(true);
  await session.release();
  return { losses, evalLoss, parameters: Array.from(data) };
}
