// The OpenAPI description as a page. Swagger UI would come from another host.

import { $, fill, h, prose } from "./dom.js";

const { info, paths, components } = await (await fetch("openapi.json")).json();
const nameOf = (schema) => schema.$ref?.split("/").pop();

function typeOf(schema) {
  if (schema.$ref) return h("a", { href: `#${nameOf(schema)}` }, nameOf(schema));
  if (schema.anyOf) return schema.anyOf.map((each, place) => [place && " or ", typeOf(each)]);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return ["list of ", typeOf(schema.items)];
  if (schema.additionalProperties?.type || schema.additionalProperties?.$ref)
    return ["map of ", typeOf(schema.additionalProperties)];
  const most = schema.maximum;
  return `${schema.type ?? "any"}${most ? `, at most ${most.toLocaleString("en")}` : ""}`;
}

function table(fields) {
  const row = ([name, schema]) =>
    h(
      "tr",
      {},
      h("th", {}, h("code", {}, name)),
      h("td.faint", {}, typeOf(schema)),
      h("td", {}, prose(schema.description ?? "")),
    );
  return fields.length && h("table", {}, fields.map(row));
}

const body = (label, { content = {} } = {}) =>
  Object.entries(content).map(([type, { schema }]) =>
    h("p.faint", {}, `${label} `, type === "application/json" ? typeOf(schema) : type),
  );

const operation = (path, method, { description = "", parameters = [], requestBody, responses }) =>
  h(
    "section.panel",
    {},
    h("h3", {}, h("span.faint", {}, method.toUpperCase()), ` ${path}`),
    h("p", {}, prose(description)),
    table(parameters.map(({ name, schema }) => [name, schema])),
    body("Takes", requestBody),
    body("Gives", responses[200]),
  );

const record = ([name, { description = "", properties = {} }]) =>
  h(
    "section.panel",
    { id: name },
    h("h3", {}, name),
    h("p", {}, prose(description)),
    table(Object.entries(properties)),
  );

fill(
  $("main"),
  h("h1", {}, "HTTP API"),
  h("p", {}, prose(info.description)),
  Object.entries(paths).map(([path, methods]) =>
    Object.entries(methods).map((entry) => operation(path, ...entry)),
  ),
  h("h2", {}, "Records"),
  Object.entries(components.schemas).map(record),
);
