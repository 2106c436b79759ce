#include "spellings.h"

#include "base/dtype.h"
#include "base/util.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Words with a space on both sides, and what any of them means. */
typedef const char *const spelling[2];

static const char *look_up(const char *word, size_t length, const spelling *table, int count)
{
    char spaced[64];
    if (length + 3 > sizeof spaced || memchr(word, ' ', length))
        return NULL;
    snprintf(spaced, sizeof spaced, " %.*s ", (int)length, word);
    for (int i = 0; i < count; i++)
        if (strcasestr(table[i][0], spaced))
            return table[i][1];
    return NULL;
}

int word_spelled(const char *text, const char *const *words, int count)
{
    static const spelling synonyms[] = {
        {" same ", "same_upper"},      {" average mean ", "avg"},     {" product ", "prod"},
        {" all_reduce ", "allreduce"}, {" all_gather ", "allgather"}, {" all_to_all ", "alltoall"}};
    const char *synonym = look_up(text, strlen(text), synonyms, COUNT(synonyms));
    const int found = find_word(text, words, count);
    return found < 0 && synonym ? find_word(synonym, words, count) : found;
}

int dtype_spelled(const char *text)
{
    static const spelling names[] = {
        {" float16 half ", "f16"},
        {" bfloat16 ", "bf16"},
        {" float32 single torch.float ", "f32"},
        {" float64 double ", "f64"},
        {" float8_e4m3fn float8e4m3fn f8e4m3fn f8_e4m3 e4m3 ", "f8e4m3"},
        {" float8_e5m2 float8e5m2 f8_e5m2 e5m2 ", "f8e5m2"},
        {" int8 ", "i8"},
        {" uint8 ", "u8"},
        {" int16 short ", "i16"},
        {" uint16 ", "u16"},
        {" int32 torch.int ", "i32"},
        {" uint32 ", "u32"},
        {" int64 long ", "i64"},
        {" uint64 ", "u64"},
        {" bool bool_ ", "bool"},
        {" float int ", "?"}};
    if (find_dtype(text) >= 0)
        return find_dtype(text);
    /* str() of a type gives <class 'numpy.float32'> or <dtype: 'float32'>. */
    if (*text == '<' && strchr(text, '\''))
        text = strchr(text, '\'') + 1;
    const size_t length = strcspn(text, "'");
    const char *name = look_up(text, length, names, COUNT(names));
    const char *dot = memrchr(text, '.', length);
    if (!name && dot)
        name = look_up(dot + 1, text + length - dot - 1, names, COUNT(names));
    return !name ? UNKNOWN_SPELLING : *name == '?' ? AMBIGUOUS_SPELLING : find_dtype(name);
}

const char *key_meant(const char *key)
{
    static const spelling keys[] = {
        {" kernel_size kernel_shape pool_size ksize window window_shape ", "kernel"},
        {" strides ", "stride"},
        {" dilations dilation_rate ", "dilation"},
        {" pad pads auto_pad ", "padding"},
        {" ceil_mode ", "ceil"},
        {" count_include_pad ", "include_pad"},
        {" divisor_override ", "divisor"},
        {" y_zero_point output_zp ", "output_zero_point"},
        {" x_zero_point input_zero_point input_zp ", "zero_point"},
        {" norm_type ", "p"},
        {" data_format format ", "layout"},
        {" output_shape ", "output_size"},
        {" return_indices expected_indices ", "expect_indices"},
        {" expected output outputs result ", "expect"},
        {" type data_type ", "dtype"},
        {" operation ", "op"},
        {" reduction reduce_op ", "reduce"},
        {" root_rank ", "root"},
        {" inplace ", "in_place"},
        {" async_op non_blocking ", "nonblocking"},
        {" input_split_sizes ", "splits"},
        {" description comment ", "note"}};
    return look_up(key, strlen(key), keys, COUNT(keys));
}

static bool is_in_word(char c)
{
    return isalpha((unsigned char)c) || c == '-';
}

const char *advice_on_python(const char *text, size_t size, size_t stopped)
{
    static const spelling words[] = {
        {" nan -nan ", "JSON has no bare NaN: write \"nan\", with the quotes"},
        {" infinity inf ", "JSON has no bare Infinity: write \"inf\", with the quotes"},
        {" -infinity -inf ", "JSON has no bare -Infinity: write \"-inf\", with the quotes"},
        {" true ", "write true, in lower case"},
        {" false ", "write false, in lower case"},
        {" none ", "write null in place of None"},
        {" array tensor ", "write a list, as tolist() gives"}};
    if (stopped == 0 || stopped > size)
        return NULL;
    if (text[stopped - 1] == '\'')
        return "write strings in double quotes, as json.dump does";
    if (text[stopped - 1] == '(')
        return "write a list in square brackets, as json.dump does";
    size_t start = stopped, end = stopped;
    while (start > 0 && is_in_word(text[start - 1]))
        start--;
    while (end < size && is_in_word(text[end]))
        end++;
    return look_up(text + start, end - start, words, COUNT(words));
}
