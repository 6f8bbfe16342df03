// Uses an installed wick: it differentiates a product, and saves and loads the gradient at the path it is given.
#include <wick/data.h>
#include <wick/wick.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const wick::Tensor weight = wick::tensor({{1.0, 2.0}, {3.0, 4.0}}).requires_grad_();
  matmul(weight, weight).sum().backward();
  wick::safetensors::save(argv[1], {{"gradient", weight.grad()}});

  const wick::Tensor gradient = wick::safetensors::load(argv[1]).tensors.at("gradient");
  std::cout << "wick " << wick::version() << " gives the gradient\n" << gradient << '\n';
  // Joining a letter and its accent takes utf8proc, so the package must have passed that library on.
  const bool composed = wick::data::parse_query("e\u0301", "V").lemma.at(0) == "\u00e9";
  return composed && equal(gradient, wick::tensor({{7.0, 11.0}, {9.0, 13.0}})) ? 0 : 1;
}
