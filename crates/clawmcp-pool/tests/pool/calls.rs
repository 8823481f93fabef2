//! What happens during a call, over every transport.

use clawmcp_pool::ErrorKind;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use futures::future::join_all;
use serde_json::json;

use crate::support::{
    User, assert_fails, call, call_as, every_transport, options, pool, pool_of, until,
};

#[tokio::test]
async fn a_result_arrives_as_the_server_wrote_it() {
    let odd =
        json!({"content": [{"type": "hologram", "depth": 3}], "isError": "no", "extra": [null]});
    for mock in every_transport(&Script::default().tool("odd", [Step::Result(odd.clone())])) {
        assert_eq!(call(&pool(&mock.entry()), "odd").await.unwrap(), odd);
    }
}

#[tokio::test]
async fn calls_do_not_wait_for_one_another() {
    let script =
        Script::with_tools(["last"]).tool("waits", [Step::Await("tools/call last".into())]);
    for mock in every_transport(&script) {
        let pool = pool(&mock.entry());
        let (waiting, last) =
            tokio::join!(join_all([(); 20].map(|()| call(&pool, "waits"))), async {
                until("all calls to arrive", async || mock.messages("tools/call").len() == 20)
                    .await;
                call(&pool, "last").await
            });
        assert!(last.is_ok() && waiting.iter().all(Result::is_ok), "{waiting:?}");
        assert_eq!(mock.messages("initialize").len(), 1);
    }
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_and_the_connection_stays() {
    for mock in every_transport(&Script::with_tools(["a"]).tool("hangs", [Step::Hang])) {
        let pool = pool(&mock.entry());
        tokio::select! {
            outcome = call(&pool, "hangs") => panic!("{outcome:?}"),
            () = until("the call", async || !mock.messages("tools/call").is_empty()) => {}
        }
        until("the cancellation", async || !mock.messages("notifications/cancelled").is_empty())
            .await;
        assert_eq!(
            mock.messages("notifications/cancelled")[0]["params"]["requestId"],
            mock.messages("tools/call")[0]["id"]
        );
        call(&pool, "a").await.unwrap();
        assert_eq!(mock.messages("initialize").len(), 1);
    }
}

#[tokio::test]
async fn silence_times_out_and_names_the_setting() {
    for mock in every_transport(&Script::default().tool("hangs", [Step::Hang])) {
        let pool = pool(&mock.entry_with(json!({"requestTimeoutMs": 50})));
        assert_fails(call(&pool, "hangs").await, ErrorKind::Timeout, &["requestTimeoutMs"]);
        until("the cancellation", async || !mock.messages("notifications/cancelled").is_empty())
            .await;
    }
    for mock in every_transport(&Script::default().on("initialize", [Step::Hang])) {
        let pool = pool(&mock.entry_with(json!({"connectionTimeoutMs": 50})));
        assert_fails(pool.catalog("s").await, ErrorKind::Timeout, &["connectionTimeoutMs"]);
    }
}

#[tokio::test]
async fn progress_and_forms_extend_the_timeout() {
    let steps = (0..80).flat_map(|done| [Step::Progress(done), Step::Sleep(50)]);
    let mocks =
        every_transport(&Script::default().tool("slow", steps).tool("asks", [Step::form("Who?")]));
    join_all(mocks.iter().map(async |mock| {
        let pool = pool(&mock.entry_with(json!({"requestTimeoutMs": 3000})));
        let user = User::thinking(4000);
        let (slow, asks) =
            tokio::join!(call_as(&user, &pool, "slow"), call_as(&user, &pool, "asks"));
        slow.unwrap();
        assert_eq!(asks.unwrap()["structuredContent"]["answer"]["content"]["name"], "Ada");
        let heard = user.heard.lock().unwrap();
        assert!(heard.iter().map(|params| params["progress"].as_u64().unwrap()).eq(0..80));
    }))
    .await;
}

#[tokio::test]
async fn a_form_with_nobody_to_ask_is_declined() {
    for mock in every_transport(&Script::default().tool("asks", [Step::form("Who?")])) {
        let result = call(&pool(&mock.entry()), "asks").await.unwrap();
        assert_eq!(result["structuredContent"]["answer"], json!({"action": "decline"}));
    }
}

#[tokio::test]
async fn an_open_form_does_not_outlast_its_call() {
    let question =
        json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": {}});
    let script = Script::default()
        .tool("impatient", [Step::Raw(format!("{question}\n"), 1), Step::Sleep(200)]);
    let mock = StdioMock::new(&script);
    let (pool, user) = (pool(&mock.entry()), User::thinking(3_600_000));
    until("the result", async || call_as(&user, &pool, "impatient").await.is_ok()).await;
}

#[tokio::test]
async fn a_crash_fails_the_call_which_is_not_sent_again() {
    for mock in every_transport(&Script::with_tools(["a"]).tool("crash", [Step::Exit(9)])) {
        let pool = pool(&mock.entry());
        call(&pool, "a").await.unwrap();
        assert_fails(call(&pool, "crash").await, ErrorKind::Closed, &["the server"]);
        call(&pool, "a").await.unwrap();
        assert_eq!(mock.messages("tools/call").len(), 3);
    }
}

#[tokio::test]
async fn a_hook_sees_the_arguments_and_can_refuse() {
    let mock = StdioMock::new(&Script::with_tools(["write"]).resource("/etc", "text"));
    let options = options().before_call(|call| async move {
        let is_risky = call.arguments.to_string().contains("/etc");
        if is_risky { Err(format!("{}/{} may not", call.server, call.tool)) } else { Ok(()) }
    });
    let pool = pool_of(&json!({"s": mock.entry()}), options);
    let tools = pool.toolbox().await;
    let call = |name, arguments| tools.tool(name).unwrap().call(arguments, None);
    assert_fails(
        call("s__write", json!({"path": "/etc"})).await,
        ErrorKind::Refused,
        &["s/write may not"],
    );
    assert_fails(
        call("s__resources_read", json!({"uri": "/etc"})).await,
        ErrorKind::Refused,
        &["may not"],
    );
    call("s__write", json!({"path": "/tmp"})).await.unwrap();
    assert_eq!((mock.messages("tools/call").len(), mock.messages("resources/read").len()), (1, 0));
}
