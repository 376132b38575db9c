// DOCX, XLSX and PPTX are zip files of XML "parts". A zip is each file's header and data, then a directory of them,
// then a last record that says where the directory is. All numbers are little-endian.

import { gzipSync, inflateRawSync } from "node:zlib";

const [FILE, ENTRY, END] = [0x04034b50, 0x02014b50, 0x06054b50];
const [STORED, DEFLATED] = [0, 8];
const JANUARY_1980 = 0x21;
const MAX_UNPACKED = 50 * 1024 * 1024;

const short = (value: number): Buffer => Buffer.from([value & 0xff, value >>> 8]);
const long = (value: number): Buffer => Buffer.concat([short(value & 0xffff), short(value >>> 16)]);

export function zip(parts: Map<string, string>): Buffer {
  const [files, directory]: Buffer[][] = [[], []];
  let offset = 0;
  for (const [path, text] of parts) {
    // A gzip file holds just what a zip needs: ten bytes of header, the packed data, a checksum and the size.
    const gzip = gzipSync(text);
    const [name, data] = [Buffer.from(path), gzip.subarray(10, -8)];
    const sizes = [gzip.subarray(-8, -4), long(data.length), gzip.subarray(-4), short(name.length), short(0)];
    const shared = [...[20, 0, DEFLATED, 0, JANUARY_1980].map(short), ...sizes];
    directory.push(Buffer.concat([long(ENTRY), short(20), ...shared, Buffer.alloc(10), long(offset), name]));
    files.push(Buffer.concat([long(FILE), ...shared, name, data]));
    offset += files[files.length - 1].length;
  }
  const listing = Buffer.concat(directory);
  const end = [long(END), ...[0, 0, parts.size, parts.size].map(short), long(listing.length), long(offset), short(0)];
  return Buffer.concat([...files, listing, ...end]);
}

/** Returns a function that unpacks one part by name. All that it unpacks counts against one limit. */
export function unzip(bytes: Buffer): (path: string) => string | undefined {
  const end = bytes.lastIndexOf(long(END));
  if (bytes.toString("hex", 0, 4) === "d0cf11e0")
    throw new Error("it has a password, or is in the format before 2007.");
  if (end < 0) throw new Error("it is not a whole zip file, as Office files are.");
  const entries = new Map<string, number>();
  let at = bytes.readUInt32LE(end + 16);
  if (at === 0xffffffff) throw new Error("it uses the Zip64 format, which is not supported.");
  while (bytes.readUInt32LE(at) === ENTRY) {
    const [name, extra, comment] = [28, 30, 32].map((field) => bytes.readUInt16LE(at + field));
    entries.set(bytes.toString("utf8", at + 46, at + 46 + name).toLowerCase(), at);
    at += 46 + name + extra + comment;
  }
  if (entries.size < bytes.readUInt16LE(end + 10)) throw new Error("its directory is damaged.");
  let room = MAX_UNPACKED;
  return (path) => {
    const entry = entries.get(path.toLowerCase());
    if (entry === undefined) return undefined;
    const header = bytes.readUInt32LE(entry + 42);
    const start = header + 30 + bytes.readUInt16LE(header + 26) + bytes.readUInt16LE(header + 28);
    let data = bytes.subarray(start, start + bytes.readUInt32LE(entry + 20));
    try {
      // The size that an entry claims may be a lie, so the limit is on what really comes out.
      if (bytes.readUInt16LE(entry + 10) !== STORED) data = inflateRawSync(data, { maxOutputLength: room + 1 });
      room -= data.length;
    } catch (error) {
      if (!(error instanceof RangeError)) throw new Error(`its part ${path} is damaged.`);
      room = -1;
    }
    if (room < 0) throw new Error("it unpacks to over the limit of 50 MB.");
    return new TextDecoder((data[0] === 0xff ? "utf-16le" : "utf-8") as "utf-8").decode(data);
  };
}
