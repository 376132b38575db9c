// Finding the parts of a file, as any program saves it. Their names and their order prove nothing: each part has a
// list of "relationships" that says where the others are, so we follow those.
//
//   xl/_rels/workbook.xml.rels:   <Relationship Id="rId1" Type="…/worksheet" Target="worksheets/sheet1.xml"/>

import { posix } from "node:path";
import { attributeOf, type Element, find, parseXml, peek } from "./xml.ts";
import { type Archive, openArchive } from "./zip.ts";

/** Nothing of a part is unpacked until `read` is called. */
export type Part = { links: Link[]; read(): Iterable<string> };
type Link = { id?: string; type: string; open(): Part };

const LINK_ID = "\\w+:id"; // r:id, under any prefix

const parseChunks = (chunks: Iterable<string> = []): Element => parseXml([...chunks].join(""));

function openPart(archive: Archive, path: string): Part {
  const { dir, base } = posix.parse(path);
  const list = parseChunks(archive(posix.join(dir, "_rels", `${base}.rels`)));
  const links = find(list, "Relationship").map((link): Link => {
    const type = posix.basename(attributeOf(link, "Type") ?? "");
    const target = posix.resolve("/", dir, attributeOf(link, "Target") ?? "");
    return { id: attributeOf(link, "Id"), type, open: () => openPart(archive, target.slice(1)) };
  });
  function read(): Iterable<string> {
    const chunks = archive(path);
    if (!chunks) throw new Error(`its part ${path} is missing.`);
    return chunks;
  }
  return { links, read };
}

/** The part that holds the document, the workbook or the deck. The file as a whole, with no path, links to it. */
export function openMainPart(bytes: Buffer): Part {
  const [main] = linked(openPart(openArchive(bytes), ""), "officeDocument");
  return main ?? { links: [], read: () => [] };
}

/** The whole of a part as a tree, for those that are small. */
export const parsePart = (part: Part | undefined): Element => parseChunks(part?.read());

/** The name of a part's outermost element, such as "workbook". */
export function kindOf(part: Part): string | undefined {
  let xml = "";
  for (const chunk of part.read()) {
    xml += chunk;
    const first = peek(xml);
    if (first) return first.name;
  }
  return undefined;
}

export function linked(part: Part, type: string): Part[] {
  return part.links.filter((link) => link.type === type).map((link) => link.open());
}

/** The part that an element such as <sheet r:id="rId1"/> refers to. */
export function follow(part: Part, reference: Element): Part {
  const id = attributeOf(reference, LINK_ID);
  const link = part.links.find((link) => link.id === id);
  if (!link) throw new Error("it refers to a part that it does not have.");
  return link.open();
}
