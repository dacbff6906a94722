// A key that is entered here stays in the page's memory and goes to this server only.
SwaggerUIBundle({
  url: document.getElementById("reference").dataset.document,
  dom_id: "#reference",
  deepLinking: true,
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  syntaxHighlight: false, // its inline styles would need a weaker Content-Security-Policy
});

// Swagger UI leaves two fields without a name, puts a link inside each button that opens a route, and has examples
// that scroll but take no focus.
new MutationObserver(() => {
  for (const field of document.querySelectorAll("#servers")) field.ariaLabel = "Server";
  for (const field of document.querySelectorAll(".body-param__text")) field.ariaLabel = "Request body";
  for (const link of document.querySelectorAll(".opblock-summary-control a[href]")) link.removeAttribute("href");
  for (const example of document.querySelectorAll("pre.microlight:not([tabindex])")) example.tabIndex = 0;
}).observe(document.getElementById("reference"), { childList: true, subtree: true });
