// Calls launchers under Dawn, for each call in a JSON list on stdin, and prints the bytes of all their tensors after it.
// Usage: node integers.mjs FOLDER_OF_THE_WEBGPU_PACKAGE FOLDER_OF_THE_MODULES
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const { create, globals } = await import(pathToFileURL(join(process.argv[2], "index.js")));
const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = globals.GPUBufferUsage;
const gpu = create(["backend=vulkan"]);
const device = await (await gpu.requestAdapter()).requestDevice();

async function read(buffer) {
    const copy = device.createBuffer({ size: buffer.size, usage: MAP_READ | COPY_DST });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
    device.queue.submit([encoder.finish()]);
    await copy.mapAsync(globals.GPUMapMode.READ);
    return [...new Uint8Array(copy.getMappedRange())];
}

const outcomes = [];
for (const { kernel, numbers, tensors, hasWorkspace } of JSON.parse(readFileSync(0, "utf8"))) {
    const launcher = await import(pathToFileURL(join(process.argv[3], `${kernel}.mjs`)));
    const buffers = Object.entries(tensors).map(([name, bytes]) => {
        const buffer = device.createBuffer({ size: bytes.length, usage: STORAGE | COPY_SRC | COPY_DST });
        device.queue.writeBuffer(buffer, 0, Uint8Array.from(bytes));
        return [name, buffer];
    });
    const size = launcher[`${kernel}_workspace_size`](device, numbers);
    const workspace = hasWorkspace ? device.createBuffer({ size, usage: STORAGE }) : undefined;
    device.pushErrorScope("validation");
    launcher[kernel](device, { ...numbers, ...Object.fromEntries(buffers) }, undefined, workspace);
    const problem = await device.popErrorScope();
    outcomes.push(problem?.message ?? (await Promise.all(buffers.map(([, buffer]) => read(buffer)))).flat());
}
// A live device keeps node running.
process.stdout.write(JSON.stringify(outcomes), () => process.exit());
