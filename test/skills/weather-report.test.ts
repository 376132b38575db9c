import { expect, test } from "bun:test";
import { listen, setEnv, stage } from "../helpers.ts";

const PLACES = [
  { name: "Paris", latitude: 48.85, longitude: 2.35, country: "France", country_code: "FR" },
  { name: "Paris", latitude: 33.66, longitude: -95.56, admin1: "Texas", country: "United States", country_code: "US" },
];
const CURRENT = {
  time: "2026-03-14T09:15",
  temperature_2m: 0,
  relative_humidity_2m: 81,
  wind_speed_10m: 9.4,
  weather_code: 73,
};

/** Asks a stand-in that answers in the shapes that Open-Meteo documents. */
async function weather(city, forecast = [200, { current: CURRENT }]) {
  const asked = [];
  const url = await listen((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://stand-in");
    asked.push({ pathname, ...Object.fromEntries(searchParams) });
    const found = searchParams.get("name") === "Paris" ? { results: PLACES } : {};
    const [status, body] = pathname === "/v1/search" ? [200, found] : forecast;
    response.writeHead(status).end(JSON.stringify(body));
  });
  setEnv({ OPEN_METEO_URL: url });
  const [result] = await (await stage()).results([["weather", { city }]], { use: ["weather-report"] });
  return { ...result, asked };
}

test("the figures are the service's, for the place that was meant", async () => {
  const { output, asked } = await weather("Paris, texas");
  expect(output).toStartWith("Paris, Texas, United States: 0 °C, snow, humidity 81%, wind 9.4 km/h");
  expect(asked[1]).toMatchObject({
    pathname: "/v1/forecast",
    latitude: "33.66",
    longitude: "-95.56",
    timezone: "auto",
  });
});

test.each([
  ["Atlantis & Co", undefined, 'no place "Atlantis & Co"'],
  ["Paris, Peru", undefined, "It has: Paris, France"],
  ["Paris", [400, { error: true, reason: "Bad latitude" }], "Bad latitude"],
  ["Paris", [200, { current: { ...CURRENT, temperature_2m: null } }], "no temperature_2m"],
])("%s with %j is an error, not a guess", async (city, forecast, message) => {
  expect(await weather(city, forecast)).toMatchObject({ ok: false, output: expect.stringContaining(message) });
});
