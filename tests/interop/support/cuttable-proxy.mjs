// A TCP proxy on 127.0.0.1 whose connections can be cut.
import { once } from "node:events";
import net from "node:net";

export async function startProxy(target) {
  const sockets = new Set();
  const state = { isDown: false, losesAnswers: false, connections: 0 };
  const server = net.createServer((client) => {
    if (state.isDown) return void client.destroy();
    state.connections++;
    const upstream = net.connect(Number(new URL(target).port), "127.0.0.1");
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket);
      socket
        .on("error", () => other.destroy())
        .on("close", () => {
          sockets.delete(socket);
          other.destroy();
        });
    }
    client.pipe(upstream);
    upstream.on("data", (data) => {
      // The Gateway's frames are not masked, so its answer to `send` can be recognized.
      if (state.losesAnswers && data.includes('"payload":{"runId"') && data.includes('"type":"res"')) {
        state.losesAnswers = false;
        upstream.destroy();
      } else {
        client.write(data);
      }
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function cut() {
    state.isDown = true;
    for (const socket of sockets) socket.destroy();
  }
  return {
    url: `ws://127.0.0.1:${server.address().port}`,
    connections: () => state.connections,
    cut,
    mend: () => {
      state.isDown = false;
    },
    loseNextSendAnswer: () => {
      state.losesAnswers = true;
    },
    close: () => {
      cut();
      server.close();
    },
  };
}
