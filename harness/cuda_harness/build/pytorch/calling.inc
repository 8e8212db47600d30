// Finds the function that a case names, and calls it with the arguments that Python has packed.

namespace __harness {

void offer(Function function) { run.functions.push_back(std::move(function)); }

bool bind_later(void (*bind)(pybind11::module_&)) { return run.binders.push_back(bind), true; }

void* pointer_from(const c10::IValue& value, size_t itemsize, bool is_float) {
    if (value.isNone()) return nullptr;
    require(value.isTensor(), "a pointer");
    const at::Tensor& tensor = value.toTensor();
    const bool is_alike = tensor.itemsize() == itemsize && (tensor.is_floating_point() == is_float || itemsize == 2);
    require(itemsize == 1 || is_alike, "a pointer to another type");
    return static_cast<char*>(tensor.storage().mutable_data()) + tensor.storage_offset() * tensor.itemsize();
}

// The words that example/extension_call.py writes.
class Words {
   public:
    explicit Words(const int64_t* first) : next(first) {}

    int64_t word() { return *next++; }

    c10::IValue value() {
        enum Kind { NONE, BOOL, INTEGER, FLOAT, STRING, LIST, TENSOR, STREAM };
        switch (Kind(word())) {
            case BOOL: return bool(word());
            case INTEGER: return word();
            case FLOAT: return c10::bit_cast<double>(word());
            case STRING: return string();
            case LIST: return list();
            case TENSOR: return tensor();
            case STREAM: return c10::cuda::getCurrentCUDAStream().unwrap();
            default: return {};
        }
    }

   private:
    const int64_t* next;

    c10::IntArrayRef array() {
        const size_t length = word();
        return {std::exchange(next, next + length), length};
    }

    std::string string() {
        const c10::IntArrayRef bytes = array();
        return {bytes.begin(), bytes.end()};
    }

    c10::impl::GenericList list() {
        c10::impl::GenericList items(c10::AnyType::get());
        for (int64_t left = word(); left; --left) items.push_back(value());
        return items;
    }

    // Its storage is the whole buffer, as a view's is in PyTorch.
    at::Tensor tensor() {
        const bool is_cuda = word();
        const int64_t address = word(), nbytes = word(), scalar_type = word(), offset = word();
        c10::DataPtr data(nbytes ? reinterpret_cast<void*>(address) : nullptr, is_cuda ? c10::Device(c10::kCUDA, 0) : c10::kCPU);
        at::Tensor made = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(c10::Storage::use_byte_size_t(), nbytes, std::move(data)),
                                                                   is_cuda ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU,
                                                                   c10::scalarTypeToTypeMeta(c10::ScalarType(scalar_type)));
        const c10::IntArrayRef sizes = array(), strides = array();
        return made.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset), made;
    }
};

// As the dispatcher wants it, which takes no integer for a float, nor a list of anything.
c10::IValue converted(const c10::IValue& value, const c10::TypePtr& type) {
    if (const auto optional = type->cast<c10::OptionalType>()) return value.isNone() ? value : converted(value, optional->getElementType());
    if (const auto list = type->cast<c10::ListType>()) {
        require(value.isList(), "a list");
        c10::impl::GenericList items(list->getElementType());
        for (const c10::IValue& item : value.toListRef()) items.push_back(converted(item, list->getElementType()));
        return items;
    }
    if (type == c10::FloatType::get()) return unboxed<double>(value);
    if (type == c10::BoolType::get()) return unboxed<bool>(value);
    if (type == c10::DeviceObjType::get()) return unboxed<c10::Device>(value);
    if (!value.type()->isSubtypeOf(*type)) throw Mismatch{"of the type " + type->str()};
    return value;
}

Function function_of_operator(const c10::OperatorName& name) {
    const c10::OperatorHandle handle = *c10::Dispatcher::singleton().findSchema(name);
    Function function{name.name, true};
    for (const c10::Argument& each : handle.schema().arguments()) function.defaults.push_back(each.default_value());
    function.call = [handle](const Values& arguments, Values& stack) {
        try {
            for (const c10::Argument& each : handle.schema().arguments()) stack.push_back(converted(arguments[stack.size()], each.type()));
        } catch (Mismatch& mismatch) {
            mismatch.position = std::exchange(stack, {}).size();
            throw;
        }
        handle.callBoxed(&stack);
    };
    return function;
}

void import_extension() {
    pybind11::module_ module;
    for (const auto bind : run.binders) bind(module);
    for (const c10::OperatorName& name : run.operators) offer(function_of_operator(name));
}

// A bound name comes before a C++ name, and a full name before one without its namespaces.
std::vector<const Function*> functions_named(const std::string& name) {
    std::map<int, std::vector<const Function*>> ranked;
    for (const Function& each : run.functions) {
        const bool is_short = each.name.size() > name.size() + 2 && each.name.substr(each.name.size() - name.size() - 2) == "::" + name;
        if (is_short || each.name == name) ranked[2 * !each.is_bound + is_short].push_back(&each);
    }
    return ranked.empty() ? std::vector<const Function*>() : ranked.begin()->second;
}

std::string names_of(const std::vector<const Function*>& functions) {
    std::set<std::string> names;
    for (const Function* each : functions) names.insert(each->name);
    return c10::Join(", ", names);
}

// Returns what is wrong with the arguments, if anything.
std::string try_to_call(const Function& function, Values arguments, Values& results) {
    if (!function.call) return "it is overloaded, or a template: call it by a name that it is bound to";
    const size_t given = arguments.size(), count = function.defaults.size();
    while (arguments.size() < count && function.defaults[arguments.size()]) arguments.push_back(*function.defaults[arguments.size()]);
    if (arguments.size() != count) return c10::str("the function takes ", count, " arguments, but gets ", given);
    try {
        return function.call(arguments, results), "";
    } catch (const Mismatch& mismatch) {
        return c10::str("argument ", mismatch.position + 1, " does not fit its parameter, which is ", mismatch.wanted);
    }
}

Values call_by_name(const std::string& name, const Values& arguments) {
    const std::vector<const Function*> candidates = functions_named(name);
    if (candidates.empty()) {
        std::string names;
        for (const Function& each : run.functions) names += each.name + "\n";
        harness_unknown_function(names.c_str());
    }
    if (names_of(candidates) != candidates[0]->name) harness_bad_call("several have this name", ("Write one of " + names_of(candidates) + ".").c_str());
    std::string problem;
    for (const Function* each : candidates) {
        Values results;
        if ((problem = try_to_call(*each, arguments, results)).empty()) return results;
    }
    return harness_bad_call(problem.c_str(), ""), Values();
}

// A list of numbers is one result, and any other list or tuple as many as it has items.
void flatten(const c10::IValue& value, Values& flat) {
    const bool is_of_numbers = value.isList() && !value.toListRef().empty() && value.toListRef()[0].isScalar();
    if (value.isTuple() || (value.isList() && !is_of_numbers)) {
        for (const c10::IValue& item : value.isTuple() ? value.toTupleRef().elements().asArrayRef() : value.toListRef()) flatten(item, flat);
    } else {
        flat.push_back(value);
    }
}

at::Tensor tensor_of_numbers(const c10::IValue& value) {
    const Values numbers = value.isList() ? value.toListRef().vec() : Values{value};
    const at::Tensor made = at::empty(numbers.size(), numbers[0].toScalar().type());
    for (size_t at = 0; at < numbers.size(); ++at) made[at] = numbers[at].toScalar();
    return made;
}

void deliver(const Values& results, size_t wanted) {
    Values flat;
    for (const c10::IValue& each : results) flatten(each, flat);
    if (flat.size() != wanted) harness_bad_call(c10::str("it returns ", flat.size(), flat.size() == 1 ? " result" : " results", ", but the case takes ", wanted).c_str(), "");
    for (size_t position = 0; position < wanted; ++position) {
        const c10::IValue& result = flat[position];
        const bool is_a_number = result.isScalar() || result.isList();
        if (!is_a_number && !(result.isTensor() && result.toTensor().defined())) {
            harness_tensor_result(position, false, nullptr);
            continue;
        }
        const at::Tensor tensor = is_a_number ? tensor_of_numbers(result) : result.toTensor().resolve_conj().resolve_neg();
        const Layout layout(tensor);
        harness_tensor_result(position, is_a_number, &layout);
    }
}

}  // namespace __harness

extern "C" int harness_call_extension(const int64_t* packed) {
    using namespace __harness;
    try {
        [[maybe_unused]] static const bool is_imported = (import_extension(), true);
        Words words(packed);
        run.is_dry = words.word();
        run.current_stream = cudaStream_t(words.word());
        const size_t wanted = words.word();
        const std::string name = words.value().toStringRef();
        const Values results = call_by_name(name, words.value().toListRef().vec());
        if (wanted) deliver(results, wanted);
    } catch (const c10::Error& error) {
        if (error.msg().find("ATen_cuda") != std::string::npos) harness_lacks("what this code asks of PyTorch's CUDA hooks");
        harness_end_by_exception(error.what_without_backtrace());
    }
    return 0;
}
