// A list of moments as a Sportscode timeline, in the format of the report's clips.xml.
import { findMatch, formatFixture } from "#report/data/entities.js";
import { getNumber, sortRows } from "#report/data/tables.js";
import { createButton } from "#report/ui/controls.js";

/** Sportscode's channels are 16 bits wide. */
const ROW_COLOUR = { R: 0x0b0b, G: 0x6262, B: 0xa4a4 };

/**
 * Return the XML of a timeline with a clip for each of `moments`. Each match has its own video, and so its own row.
 * @param {MomentRow[]} moments
 * @param {string} title The name of the timeline's row.
 */
function buildClipsXml(moments, title) {
  const xml = document.implementation.createDocument(null, "file");
  /**
   * @param {string} tag
   * @param {(Element | string | number)[]} children
   */
  const createElement = (tag, ...children) => {
    const element = xml.createElement(tag);
    element.append(
      ...children.map((child) =>
        child instanceof Element ? child : String(child).replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, " "),
      ),
    );
    return element;
  };
  const hasSeveralMatches = new Set(moments.map((row) => row.match)).size > 1;
  const inVideo = moments.filter((row) => (getNumber(row, "clip_end_video_s") ?? 0) > 0);
  const codes = new Set();
  const instances = sortRows(
    sortRows(inVideo, (row) => row.clip_start_video_s),
    (row) => row.match,
  ).map((row, index) => {
    const match = findMatch(row.match);
    const fixture = row.fixture ?? (match && formatFixture(match));
    const code = hasSeveralMatches ? `${fixture}: ${title}` : title;
    const labels = {
      Team: row.team,
      Player: row.name,
      Kind: title,
      Outcome: row.outcome,
      Match: fixture,
      Half: DATA.periods[row.period],
    };
    codes.add(code);
    return createElement(
      "instance",
      createElement("ID", index + 1),
      createElement("start", Math.max(Number(row.clip_start_video_s), 0).toFixed(2)),
      createElement("end", Number(row.clip_end_video_s).toFixed(2)),
      createElement("code", code),
      ...Object.entries(labels)
        .filter(([, text]) => text)
        .map(([group, text]) =>
          createElement("label", createElement("group", group), createElement("text", String(text))),
        ),
    );
  });
  const rows = [...codes].map((code) =>
    createElement(
      "row",
      createElement("code", code),
      ...Object.entries(ROW_COLOUR).map(([channel, value]) => createElement(channel, value)),
    ),
  );
  xml.documentElement.append(createElement("ALL_INSTANCES", ...instances), createElement("ROWS", ...rows));
  return `<?xml version="1.0" encoding="utf-8"?>\n${new XMLSerializer().serializeToString(xml)}\n`;
}

/**
 * Return a button that downloads `moments` as clips.xml.
 * @param {MomentRow[]} moments
 * @param {string} title
 * @param {string} [label]
 */
export function createClipsButton(moments, title, label = "Download clips.xml") {
  const download = () => {
    const href = URL.createObjectURL(new Blob([buildClipsXml(moments, title)], { type: "application/xml" }));
    html("a", { href, download: "clips.xml" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    moments.length > 0 &&
    createButton(`clips-${label}`, label, download, {
      class: "action clips",
      title: "A timeline of these moments, for Sportscode and other video tools",
    })
  );
}
