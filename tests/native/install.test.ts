// The installed package, used from outside the checkout, and ./dev cli.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspectModel } from 'gradlet';
import { expect, test } from 'vitest';
import { inRepository } from '../support/index.ts';
import { CNN, installed, MLP, outputOf, runProgram, workplace } from './support.ts';

const oldTool = (name) => join(process.env.GRADLET_GCC12, name);
const { version } = JSON.parse(readFileSync(inRepository('package.json'), 'utf8'));

/** The package is moved too, which it must survive. */
function outsideTheCheckout() {
  const place = workplace();
  cpSync(installed(''), place.path('prefix'), { recursive: true, verbatimSymlinks: true });
  cpSync(inRepository('examples/native'), place.path('source'), { recursive: true });
  const libraries = place.path(`prefix/${readdirSync(installed('')).find((name) => name.startsWith('lib'))}`);
  const env = { ...process.env, CCACHE_BASEDIR: place.cwd, PKG_CONFIG_PATH: join(libraries, 'pkgconfig') };
  return { ...place, libraries, run: (program, ...args) => outputOf(program, args, { cwd: place.cwd, env }) };
}

function expectLossToFall(output) {
  const losses = [...output.matchAll(/loss (\S+)/g)].map(([, loss]) => Number(loss));
  expect(losses.at(-1)).toBeLessThan(losses[0] / 4);
}

test('find_package builds the examples on the shared and the static library', async () => {
  const { run, path } = outsideTheCheckout();
  run(
    oldTool('cmake'),
    ...['-S', 'source', '-B', 'build', '-G', 'Ninja', `-DCMAKE_PREFIX_PATH=${path('prefix')}`],
    ...[`-DCMAKE_C_COMPILER=${oldTool('gcc')}`, `-DCMAKE_CXX_COMPILER=${oldTool('g++')}`],
    ...['-DCMAKE_CXX_COMPILER_LAUNCHER=ccache', '-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Wconversion -Werror'],
  );
  run(oldTool('cmake'), '--build', 'build');
  for (const program of ['train', 'train_static']) {
    const output = run(path(`build/${program}`), CNN, `${program}.onnx`);
    expectLossToFall(output);
    expect(output).toContain('32 of 32');
    expect((await inspectModel(path(`${program}.onnx`))).outputs[0].dims).toEqual(['batch', 10]);
    expect(run('readelf', '-d', `build/${program}`).includes('libgradlet.so.0')).toBe(program === 'train');
  }
  expectLossToFall(run(path('build/step'), CNN));
});

test('pkg-config builds a C99 program on either library', () => {
  const { run, path, libraries } = outsideTheCheckout();
  const flags = (...args) => run(oldTool('pkg-config'), ...args, 'gradlet').match(/\S+/g);
  expect(flags('--modversion')).toEqual([version]);
  const forStatic = flags('--libs', '--static').map((flag) => (flag === '-lgradlet' ? '-l:libgradlet.a' : flag));
  for (const linking of [flags('--libs'), forStatic]) {
    const compiling = ['-std=c99', '-Wall', '-Wextra', '-Wpedantic', '-Werror', ...flags('--cflags')];
    run(oldTool('gcc'), 'source/step.c', '-o', 'step', ...compiling, ...linking, `-Wl,-rpath,${libraries}`);
    expectLossToFall(run(path('step'), CNN));
  }
});

test('the shared library exports the calls of the header, and nothing else', () => {
  const { run, path, libraries } = outsideTheCheckout();
  expect(readdirSync(path('prefix/include/gradlet'))).toEqual(['fit.hpp', 'gradlet.h', 'gradlet.hpp']);
  const header = readFileSync(path('prefix/include/gradlet/gradlet.h'), 'utf8');
  const declared = [...header.matchAll(/^GRADLET_API [^(]*?(\w+)\(/gm)].map(([, name]) => name);
  const exported = run('nm', '-D', '--defined-only', '-j', join(libraries, 'libgradlet.so')).match(/\S+/g);
  expect(exported.sort()).toEqual(declared.sort());
});

test('the C++ wrapper passes library_test.cpp', () => {
  const output = outputOf(inRepository('build/native/library_tests'), ['--no-colors'], { cwd: inRepository('') });
  expect(output).toMatch(/[1-9]\d* passed \| 0 failed/);
});

test("./dev cli runs in the caller's folder, with the command's own output and exit code", () => {
  const { cwd, write, succeed } = workplace();
  write('my model.onnx', readFileSync(MLP));
  const dev = (...args) => runProgram(inRepository('dev'), ['cli', ...args], { cwd });
  const stdout = succeed(['inspect', 'my model.onnx', '--json']);
  expect(dev('inspect', 'my model.onnx', '--json')).toMatchObject({ status: 0, stdout, stderr: '' });
  expect(dev('inspect').status).toBe(2);
  expect(dev('--version').stdout).toBe(`gradlet ${version}\n`);
});
