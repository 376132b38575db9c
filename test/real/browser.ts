// The server's page in a real browser, at desktop and phone widths.

import "./browser-chat.ts";
import "./browser-copying.ts";
import "./browser-sight.ts";
import "./browser-conversations.ts";
import "./browser-approvals.ts";
import "./browser-timeline.ts";
