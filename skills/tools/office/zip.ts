// DOCX, XLSX and PPTX are zip files of XML "parts". A zip is each file's header and data, then a directory with an
// entry for each file, then a last record that says where the directory is. All numbers are little-endian.
//
//   header data  header data  …  entry entry …  end

import { constants, gzipSync, inflateRawSync } from "node:zlib";
import { encodingOf } from "../../../agent-loop-mini.ts";

/** Gives a part's text in chunks, each unpacked only when it is asked for. Undefined if there is no such part. */
export type Archive = (path: string) => Iterable<string> | undefined;
type Packed = { data: Buffer; isStored: boolean };

// Each kind of record starts with a signature. The other numbers are where its fields lie, in bytes from its start.
const HEADER = { signature: 0x04034b50, nameLength: 26, extraLength: 28, name: 30 };
const ENTRY = {
  signature: 0x02014b50,
  method: 10,
  packedSize: 20,
  nameLength: 28,
  extraLength: 30,
  commentLength: 32,
  header: 42,
  name: 46,
};
const END = { signature: 0x06054b50, entryCount: 10, directory: 16 };

const STORED = 0;
const DEFLATED = 8;
const ZIP_VERSION = 20;
const JANUARY_1980 = 0x21;
const SEE_ZIP64 = 0xffffffff;
const OLD_OFFICE_SIGNATURE = "d0cf11e0";
const MAX_UNPACKED_BYTES = 50 * 1024 * 1024;
const FIRST_STEP_BYTES = 4096;
const TOO_LARGE = "it unpacks to over the limit of 50 MB.";

function twoBytes(value: number): Buffer {
  return Buffer.from([value & 0xff, value >>> 8]);
}

function fourBytes(value: number): Buffer {
  return Buffer.concat([twoBytes(value & 0xffff), twoBytes(value >>> 16)]);
}

/** One file of a zip, to be put at `position`, and its entry for the directory. */
function packFile(path: string, text: string, position: number): { file: Buffer; entry: Buffer } {
  // A gzip file holds just what a zip needs: after ten bytes of header come the packed data, a checksum and the size.
  const gzip = gzipSync(text);
  const data = gzip.subarray(10, -8);
  const checksum = gzip.subarray(-8, -4);
  const unpackedSize = gzip.subarray(-4);
  const name = Buffer.from(path);
  const description = Buffer.concat([
    twoBytes(ZIP_VERSION), // needed to read it
    twoBytes(0), // flags
    twoBytes(DEFLATED),
    twoBytes(0), // time of day
    twoBytes(JANUARY_1980),
    checksum,
    fourBytes(data.length),
    unpackedSize,
    twoBytes(name.length),
    twoBytes(0), // length of the extra field
  ]);
  const file = Buffer.concat([fourBytes(HEADER.signature), description, name, data]);
  const entry = Buffer.concat([
    fourBytes(ENTRY.signature),
    twoBytes(ZIP_VERSION), // that made it
    description,
    Buffer.alloc(10), // no comment, disk number or attributes
    fourBytes(position),
    name,
  ]);
  return { file, entry };
}

export function zip(parts: Map<string, string>): Buffer {
  const files: Buffer[] = [];
  const entries: Buffer[] = [];
  let position = 0;
  for (const [path, text] of parts) {
    const { file, entry } = packFile(path, text, position);
    files.push(file);
    entries.push(entry);
    position += file.length;
  }
  const directory = Buffer.concat(entries);
  const end = Buffer.concat([
    fourBytes(END.signature),
    Buffer.alloc(4), // disk numbers
    twoBytes(parts.size), // entries on this disk
    twoBytes(parts.size), // entries in all
    fourBytes(directory.length),
    fourBytes(position),
    twoBytes(0), // length of the comment
  ]);
  return Buffer.concat([...files, directory, end]);
}

/** Each file's data, by its name in lower case: Office ignores the case of names. */
function readDirectory(bytes: Buffer): Map<string, Packed> {
  if (bytes.toString("hex", 0, 4) === OLD_OFFICE_SIGNATURE) {
    throw new Error("it has a password, or is in the format before 2007.");
  }
  const end = bytes.lastIndexOf(fourBytes(END.signature));
  if (end < 0) throw new Error("it is not a whole zip file, as Office files are.");
  let entry = bytes.readUInt32LE(end + END.directory);
  if (entry === SEE_ZIP64) throw new Error("it uses the Zip64 format, which is not supported.");

  const files = new Map<string, Packed>();
  while (bytes.readUInt32LE(entry) === ENTRY.signature) {
    const record = bytes.subarray(entry);
    const nameEnd = ENTRY.name + record.readUInt16LE(ENTRY.nameLength);
    const header = bytes.subarray(record.readUInt32LE(ENTRY.header));
    const start = HEADER.name + header.readUInt16LE(HEADER.nameLength) + header.readUInt16LE(HEADER.extraLength);
    const data = header.subarray(start, start + record.readUInt32LE(ENTRY.packedSize));
    const name = record.toString("utf8", ENTRY.name, nameEnd).toLowerCase();
    files.set(name, { data, isStored: record.readUInt16LE(ENTRY.method) === STORED });
    entry += nameEnd + record.readUInt16LE(ENTRY.extraLength) + record.readUInt16LE(ENTRY.commentLength);
  }
  if (files.size < bytes.readUInt16LE(end + END.entryCount)) throw new Error("its directory is damaged.");
  return files;
}

// Without callbacks, zlib cannot pause. So we unpack from the start again and again, twice as far each time, and
// hand on what is new. A reader that stops early pays little, and one that reads it all pays two or three times.
function* inflateInSteps(packed: Buffer, path: string, room: number): Generator<Buffer> {
  let given = 0;
  for (let length = FIRST_STEP_BYTES; ; length *= 2) {
    // Z_SYNC_FLUSH tells zlib that it is no error for the data to stop short.
    const finishFlush = length < packed.length ? constants.Z_SYNC_FLUSH : constants.Z_FINISH;
    let data: Buffer;
    try {
      data = inflateRawSync(packed.subarray(0, length), { finishFlush, maxOutputLength: room + 1 });
    } catch (error) {
      throw new Error(error instanceof RangeError ? TOO_LARGE : `its part ${path} is damaged.`);
    }
    yield data.subarray(given);
    if (length >= packed.length) return;
    given = data.length;
  }
}

/** All that is unpacked from one archive counts against one limit, since the size that an entry claims may be a lie. */
export function openArchive(bytes: Buffer): Archive {
  const files = readDirectory(bytes);
  let room = MAX_UNPACKED_BYTES;

  function* textOf({ data, isStored }: Packed, path: string): Generator<string> {
    let decoder: TextDecoder | undefined;
    for (const chunk of isStored ? [data] : inflateInSteps(data, path, room)) {
      room -= chunk.length;
      if (room < 0) throw new Error(TOO_LARGE);
      decoder ??= new TextDecoder(encodingOf(chunk));
      yield decoder.decode(chunk, { stream: true }); // a chunk may end in the middle of a character
    }
  }

  return (path) => {
    const file = files.get(path.toLowerCase());
    return file && textOf(file, path);
  };
}
