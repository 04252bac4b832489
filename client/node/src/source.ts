/** Finds a model's files, on disk or in memory. */

import { existsSync, readFileSync, readSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";

import { AnebError, messageOf } from "./errors";

const DESCRIPTION = "coremldata.bin";

export interface MilProgram {
  mil: string;
  /** By what follows "@model_path/" in the text, such as "weights/weight.bin". */
  files?: Record<string, Uint8Array>;
  /** What messages and `aneb cache ls` call it. */
  name?: string;
}

/** @internal */
export interface SourceFile {
  size: number;
  /** For a file on disk. */
  descriptor?: number;
  /** Blocks, so that chunks are sent in the order that they are asked for. */
  read(offset: number, length: number): Uint8Array;
  close(): Promise<void>;
}

/** @internal */
export interface Source {
  name: string;
  /** What the daemon calls the main file, and what the user does. */
  main: "model.mil" | "model.mlmodel";
  mainPath: string;
  /** A compiled model's description, which the daemon never asks for. */
  description?: string;
  open(path: string): Promise<SourceFile>;
}

interface Manifest {
  rootModelIdentifier: string;
  itemInfoEntries: Record<string, { path: string }>;
}

function invalid(message: string): AnebError {
  return new AnebError("invalid_model", message);
}

/** A program must not make us upload whatever else the user can read. */
function confine(folder: string, path: string): string {
  if (isAbsolute(path) || path.split("/").includes("..")) {
    throw invalid(`${path} is outside ${folder}; move that file inside`);
  }
  return join(folder, path);
}

async function openOnDisk(path: string): Promise<SourceFile> {
  const facts = statSync(path, { throwIfNoEntry: false });
  if (!facts?.isFile()) {
    throw invalid(`the model needs the file ${path}; copy or download all of its folder`);
  }
  const handle = await open(path);
  const read = (offset: number, length: number) => {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(handle.fd, bytes, 0, length, offset) < length) {
      throw new AnebError("io", `${path} shrank while it was read; try again once it is written`);
    }
    return bytes;
  };
  return { size: facts.size, descriptor: handle.fd, read, close: () => handle.close() };
}

function packageRoot(folder: string): string {
  const path = join(folder, "Manifest.json");
  try {
    const manifest = JSON.parse(new TextDecoder().decode(readFileSync(path))) as Manifest;
    const root = manifest.itemInfoEntries[manifest.rootModelIdentifier];
    return confine(join(folder, "Data"), root.path);
  } catch (cause) {
    throw invalid(`${path} names no root model (${messageOf(cause)}); save the package again`);
  }
}

function mainFileOf(model: string): string {
  const facts = statSync(model, { throwIfNoEntry: false });
  const cure = "name a .mil file, an .mlmodelc, an .mlpackage or a cached program's id";
  if (!model) throw new AnebError("not_found", `the model's path is empty; ${cure}`);
  if (!facts) throw new AnebError("not_found", `${model}: no such file or folder; ${cure}`);
  if (!facts.isDirectory()) return model;
  if (existsSync(join(model, "model.mil"))) return join(model, "model.mil");
  if (existsSync(join(model, "Manifest.json"))) return packageRoot(model);
  throw invalid(`${model} holds neither model.mil nor Manifest.json; ${cure}`);
}

/** @internal */
export function isProgramId(model: string): boolean {
  return /^[0-9a-f]{8,}$/.test(model) && !existsSync(model);
}

/** @internal */
export function sourceOnDisk(model: string): Source {
  const mainPath = resolve(mainFileOf(model));
  const main = mainPath.endsWith(".mlmodel") ? "model.mlmodel" : "model.mil";
  const folder = dirname(mainPath);
  const beside = statSync(join(folder, DESCRIPTION), { throwIfNoEntry: false });
  const isCompiled = basename(mainPath) === "model.mil" && beside?.isFile();
  return {
    name: basename(basename(model) === main ? folder : resolve(model)),
    main,
    mainPath,
    description: isCompiled ? DESCRIPTION : undefined,
    open: async (path) => openOnDisk(path === main ? mainPath : confine(folder, path)),
  };
}

/** @internal */
export function sourceInMemory(program: MilProgram): Source {
  const files = new Map(Object.entries(program.files ?? {}));
  files.set("model.mil", Buffer.from(program.mil));
  return {
    name: program.name ?? "",
    main: "model.mil",
    mainPath: program.name ?? "model.mil",
    open: (path) => {
      const bytes = files.get(path) ?? files.get(`@model_path/${path}`);
      if (!bytes) return Promise.reject(invalid(`the program needs "${path}"; add it to files`));
      return Promise.resolve({
        size: bytes.byteLength,
        read: (offset, length) => new Uint8Array(bytes.buffer, bytes.byteOffset + offset, length),
        close: () => Promise.resolve(),
      });
    },
  };
}
