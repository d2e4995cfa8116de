import { testSingularPoints } from '../oracle/singular-points.ts';
import { gpuPage } from '../webgpu/remote.ts';

testSingularPoints(gpuPage().fromModel);
