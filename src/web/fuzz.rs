//! What must hold of the page's requests, whatever a client sends.

use super::downloads;
use super::guard::Guard;
use super::http::{MAX_BODY, Request};
use crate::fuzz::{Parser, text, texts};

const TOKEN: &str = "0123456789abcdef";

pub const HTTP: Parser = Parser {
    name: "http",
    samples: || {
        texts(&[
            "GET /api/surveys/1/wheat/plots.csv?a=1 HTTP/1.1\r\nHost: [::1]:8750\r\nSec-Fetch-Site: none\r\n\r\n",
            &format!(
                "POST /api/command HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\nContent-Length: 7\r\n\
                 Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n\r\n\"reset\""
            ),
        ])
    },
    check: |mut input| {
        let sent = text(input).into_owned();
        let Ok(request) = Request::read(&mut input) else { return false };
        assert!(request.body.len() <= MAX_BODY);
        let admits = |guard: Guard| guard.check_host(&request).and(guard.check_caller(&request)).is_ok();
        assert!(!admits(Guard { token: TOKEN.parse().ok() }) || sent.contains(TOKEN), "let in with no token");
        let export = request.path.strip_prefix("/api/surveys/").and_then(downloads::parse);
        assert!(export.is_none_or(|(.., export)| request.path.ends_with(export.file_name())));
        admits(Guard { token: None })
    },
};
