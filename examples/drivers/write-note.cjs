// Puppeteer, in a window that crash-harness has launched: node write-note.cjs CDP_URL TEXT
const puppeteer = require("puppeteer-core");

(async ([browserURL, text]) => {
  const browser = await puppeteer.connect({ browserURL, defaultViewport: null });
  const [page] = await browser.pages();
  await page.locator("textarea").fill(text);
  await browser.disconnect(); // close() would end the app
})(process.argv.slice(2));
