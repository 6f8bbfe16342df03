// Splits a body of multipart/form-data into its parts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wick::serve {

// A field of a form, or a file in one.
struct FormPart {
  std::string name;
  std::string_view bytes;  // within the body
};

// `type` is the request's Content-Type, which has the boundary. It throws an InvalidRequest.
std::vector<FormPart> split_form(std::string_view type, std::string_view body);

}  // namespace wick::serve
