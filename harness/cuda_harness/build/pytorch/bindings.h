// Stands in for pybind11. PYBIND11_MODULE then offers its functions to the harness, with no interpreter between.
#pragma once
#include "functions.h"

namespace pybind11 {
inline namespace stand_in {  // Another file of the extension may have the real one.

struct none {};
struct kw_only {};
struct pos_only {};
struct module_local {};
struct arithmetic {};
struct gil_scoped_release {};
struct gil_scoped_acquire {};
template <class...> struct call_guard {};
enum class return_value_policy { automatic, take_ownership, copy, move, reference, reference_internal };

struct arg {
    explicit arg(const char* = nullptr) {}
    template <class T> arg& operator=(const T& given) { return value = __harness::boxed(given), *this; }
    arg& noconvert(bool = true) { return *this; }
    arg& none(bool = true) { return *this; }
    std::optional<c10::IValue> value;
};

struct arg_v : arg {
    template <class T> arg_v(const char*, const T& given, const char* = nullptr) { arg::operator=(given); }
};

inline namespace literals {
inline arg operator""_a(const char* name, size_t) { return arg(name); }
}  // namespace literals

template <class... Parameters> struct Overload {
    template <class Result> auto operator()(Result (*pointer)(Parameters...)) const { return pointer; }
};
template <class... Parameters> constexpr Overload<Parameters...> overload_cast{};

// Classes, enums and attributes, of which a case can use none.
struct Ignored {
    template <class... Anything> Ignored(Anything&&...) {}
    template <class... Anything> Ignored& def(Anything&&...) { return *this; }
    template <class... Anything> Ignored& def_static(Anything&&...) { return *this; }
    template <class... Anything> Ignored& def_readwrite(Anything&&...) { return *this; }
    template <class... Anything> Ignored& def_readonly(Anything&&...) { return *this; }
    template <class... Anything> Ignored& def_property(Anything&&...) { return *this; }
    template <class... Anything> Ignored& def_property_readonly(Anything&&...) { return *this; }
    template <class... Anything> Ignored& value(Anything&&...) { return *this; }
    Ignored& export_values() { return *this; }
};
template <class> using enum_ = Ignored;
template <class...> Ignored init(Ignored = {}) { return {}; }

struct module_ {
    template <class Callable, class... Extras> module_& def(const char* name, Callable callable, const Extras&... extras) {
        __harness::Function function = __harness::function_of(callable, signature_of(static_cast<decltype(std::function(callable))*>(nullptr)));
        function.name = prefix + name, function.is_bound = true;
        size_t position = 0;
        const auto note = [&](const auto& extra) {
            if constexpr (std::is_base_of_v<arg, std::decay_t<decltype(extra)>>) function.defaults.at(position++) = extra.value;
        };
        (note(extras), ...);
        return __harness::offer(std::move(function)), *this;
    }
    module_ def_submodule(const char* name, const char* = nullptr) { return {prefix + name + "::"}; }
    Ignored doc() { return {}; }
    Ignored attr(const char*) { return {}; }

    template <class Signature> static Signature* signature_of(std::function<Signature>*) { return nullptr; }
    std::string prefix;
};
using module = module_;

}  // namespace stand_in

// PyTorch has declared this one already.
template <class, class...> class class_ : public Ignored { using Ignored::Ignored; };

}  // namespace pybind11

namespace py = pybind11;

namespace torch {
template <class Callable> Callable wrap_pybind_function(Callable callable) { return callable; }
}  // namespace torch

// Python would run it after every constructor, and so does stand_in.cpp.
namespace __harness {
bool bind_later(void (*bind)(pybind11::module_&));
}
#define PYBIND11_MODULE(name, variable, ...)                                   \
    static void __harness_bind(pybind11::module_&);                            \
    static const bool __harness_binds = __harness::bind_later(__harness_bind); \
    static void __harness_bind(pybind11::module_& variable)
