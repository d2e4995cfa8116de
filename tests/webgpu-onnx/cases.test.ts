// The onnx package's operator cases, on WebGPU.
import { testOperatorCases } from '../oracle/operator-cases.ts';
import { gpuPage } from '../webgpu/remote.ts';

// WGSL has no float64, and float32 cannot tell this case's input from -1.
testOperatorCases(gpuPage().inference, 3_600_000, ['test_log1p_near_negative_one_float64']);
