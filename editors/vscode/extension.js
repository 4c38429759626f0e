// Starts `cubebuild lsp` for YAML files. The server tells specs from the rest.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = (context) => {
  const command = vscode.workspace.getConfiguration("cubebuild").get("program");
  const fileEvents = vscode.workspace.createFileSystemWatcher("**/*.{yaml,yml,npy}");
  context.subscriptions.push(fileEvents);
  // With no `transport`, the client uses the standard streams and adds no option to the command.
  client = new LanguageClient(
    "cubebuild",
    "cubebuild",
    { command, args: ["lsp"] },
    { documentSelector: [{ scheme: "file", language: "yaml" }], synchronize: { fileEvents } },
  );
  return client.start();
};

exports.deactivate = () => client?.stop();
