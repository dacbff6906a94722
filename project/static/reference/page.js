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
