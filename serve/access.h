// Who may ask the server.
#pragma once

#include "serve/http.h"

namespace wick::serve {

// Fails with 401 unless the request bears the key.
void require_key(const HttpRequest& request, std::string_view key);

// For a server with no key. Fails with 403 if a web page may have had its reader's browser send the request.
// `own_host` is the name that the server was told to listen on.
void refuse_web_pages(const HttpRequest& request, std::string_view own_host);

}  // namespace wick::serve
