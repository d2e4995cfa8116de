// The onnx package's operator cases, on WebGPU.
import { testOperatorCases } from '../oracle/operator-cases.ts';
import { gpuPage } from '../webgpu/remote.ts';

testOperatorCases(gpuPage().inference, 3_600_000);
