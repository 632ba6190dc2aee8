// Starts `netspec lsp`, which does all the work.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = (context) => {
  const command = workspace.getConfiguration("netspec").get("path");
  const fileEvents = workspace.createFileSystemWatcher("**/*.net");
  context.subscriptions.push(fileEvents);
  client = new LanguageClient(
    "netspec",
    "netspec",
    { command, args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "netspec" })),
      synchronize: { fileEvents },
    },
  );
  return client.start();
};

exports.deactivate = () => client?.stop();
