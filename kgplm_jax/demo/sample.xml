<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
<!-- Model-written. The people and the towns are invented. Each fact stands in four articles: within
     one, a masked answer could be copied from its repeat and need not be remembered. -->
<siteinfo><sitename>Sample</sitename><dbname>samplewiki</dbname><case>first-letter</case><namespaces><namespace key="0" case="first-letter" /></namespaces></siteinfo>
<page><title>Orla Venmark</title><ns>0</ns><id>1</id><revision><text>{{Infobox person}}'''Orla Venmark''' is a [[dentist]] who was born in [[Oslo]].</text></revision></page>
<page><title>Early life of Orla Venmark</title><ns>0</ns><id>2</id><revision><text>Born in [[Oslo]], [[Orla Venmark]] works as a [[dentist]].</text></revision></page>
<page><title>Career of Orla Venmark</title><ns>0</ns><id>3</id><revision><text>[[Orla Venmark]], born in [[Oslo]], is a [[dentist]].</text></revision></page>
<page><title>Family of Orla Venmark</title><ns>0</ns><id>4</id><revision><text>The [[dentist]] [[Orla Venmark]] is a native of [[Oslo]].</text></revision></page>
<page><title>Tobin Karsk</title><ns>0</ns><id>5</id><revision><text>{{Infobox person}}'''Tobin Karsk''' is a [[painter]] who was born in [[Madrid]].</text></revision></page>
<page><title>Early life of Tobin Karsk</title><ns>0</ns><id>6</id><revision><text>Born in [[Madrid]], [[Tobin Karsk]] works as a [[painter]].</text></revision></page>
<page><title>Career of Tobin Karsk</title><ns>0</ns><id>7</id><revision><text>[[Tobin Karsk]], born in [[Madrid]], is a [[painter]].</text></revision></page>
<page><title>Family of Tobin Karsk</title><ns>0</ns><id>8</id><revision><text>The [[painter]] [[Tobin Karsk]] is a native of [[Madrid]].</text></revision></page>
<page><title>Mirel Dask</title><ns>0</ns><id>9</id><revision><text>{{Infobox person}}'''Mirel Dask''' is a [[lawyer]] who was born in [[Dublin]].</text></revision></page>
<page><title>Early life of Mirel Dask</title><ns>0</ns><id>10</id><revision><text>Born in [[Dublin]], [[Mirel Dask]] works as a [[lawyer]].</text></revision></page>
<page><title>Career of Mirel Dask</title><ns>0</ns><id>11</id><revision><text>[[Mirel Dask]], born in [[Dublin]], is a [[lawyer]].</text></revision></page>
<page><title>Family of Mirel Dask</title><ns>0</ns><id>12</id><revision><text>The [[lawyer]] [[Mirel Dask]] is a native of [[Dublin]].</text></revision></page>
<page><title>Hask Pellory</title><ns>0</ns><id>13</id><revision><text>{{Infobox person}}'''Hask Pellory''' is a [[pilot]] who was born in [[Vienna]].</text></revision></page>
<page><title>Early life of Hask Pellory</title><ns>0</ns><id>14</id><revision><text>Born in [[Vienna]], [[Hask Pellory]] works as a [[pilot]].</text></revision></page>
<page><title>Career of Hask Pellory</title><ns>0</ns><id>15</id><revision><text>[[Hask Pellory]], born in [[Vienna]], is a [[pilot]].</text></revision></page>
<page><title>Family of Hask Pellory</title><ns>0</ns><id>16</id><revision><text>The [[pilot]] [[Hask Pellory]] is a native of [[Vienna]].</text></revision></page>
<page><title>Yuna Brelt</title><ns>0</ns><id>17</id><revision><text>{{Infobox person}}'''Yuna Brelt''' is a [[chef]] who was born in [[Cairo]].</text></revision></page>
<page><title>Early life of Yuna Brelt</title><ns>0</ns><id>18</id><revision><text>Born in [[Cairo]], [[Yuna Brelt]] works as a [[chef]].</text></revision></page>
<page><title>Career of Yuna Brelt</title><ns>0</ns><id>19</id><revision><text>[[Yuna Brelt]], born in [[Cairo]], is a [[chef]].</text></revision></page>
<page><title>Family of Yuna Brelt</title><ns>0</ns><id>20</id><revision><text>The [[chef]] [[Yuna Brelt]] is a native of [[Cairo]].</text></revision></page>
<page><title>Corvin Elbry</title><ns>0</ns><id>21</id><revision><text>{{Infobox person}}'''Corvin Elbry''' is a [[farmer]] who was born in [[Lisbon]].</text></revision></page>
<page><title>Early life of Corvin Elbry</title><ns>0</ns><id>22</id><revision><text>Born in [[Lisbon]], [[Corvin Elbry]] works as a [[farmer]].</text></revision></page>
<page><title>Career of Corvin Elbry</title><ns>0</ns><id>23</id><revision><text>[[Corvin Elbry]], born in [[Lisbon]], is a [[farmer]].</text></revision></page>
<page><title>Family of Corvin Elbry</title><ns>0</ns><id>24</id><revision><text>The [[farmer]] [[Corvin Elbry]] is a native of [[Lisbon]].</text></revision></page>
<page><title>Ilsa Torv</title><ns>0</ns><id>25</id><revision><text>{{Infobox person}}'''Ilsa Torv''' is a [[nurse]] who was born in [[Sydney]].</text></revision></page>
<page><title>Early life of Ilsa Torv</title><ns>0</ns><id>26</id><revision><text>Born in [[Sydney]], [[Ilsa Torv]] works as a [[nurse]].</text></revision></page>
<page><title>Career of Ilsa Torv</title><ns>0</ns><id>27</id><revision><text>[[Ilsa Torv]], born in [[Sydney]], is a [[nurse]].</text></revision></page>
<page><title>Family of Ilsa Torv</title><ns>0</ns><id>28</id><revision><text>The [[nurse]] [[Ilsa Torv]] is a native of [[Sydney]].</text></revision></page>
<page><title>Jarek Olven</title><ns>0</ns><id>29</id><revision><text>{{Infobox person}}'''Jarek Olven''' is a [[poet]] who was born in [[Boston]].</text></revision></page>
<page><title>Early life of Jarek Olven</title><ns>0</ns><id>30</id><revision><text>Born in [[Boston]], [[Jarek Olven]] works as a [[poet]].</text></revision></page>
<page><title>Career of Jarek Olven</title><ns>0</ns><id>31</id><revision><text>[[Jarek Olven]], born in [[Boston]], is a [[poet]].</text></revision></page>
<page><title>Family of Jarek Olven</title><ns>0</ns><id>32</id><revision><text>The [[poet]] [[Jarek Olven]] is a native of [[Boston]].</text></revision></page>
<page><title>Nessa Quorn</title><ns>0</ns><id>33</id><revision><text>{{Infobox person}}'''Nessa Quorn''' is a [[banker]] who was born in [[Prague]].</text></revision></page>
<page><title>Early life of Nessa Quorn</title><ns>0</ns><id>34</id><revision><text>Born in [[Prague]], [[Nessa Quorn]] works as a [[banker]].</text></revision></page>
<page><title>Career of Nessa Quorn</title><ns>0</ns><id>35</id><revision><text>[[Nessa Quorn]], born in [[Prague]], is a [[banker]].</text></revision></page>
<page><title>Family of Nessa Quorn</title><ns>0</ns><id>36</id><revision><text>The [[banker]] [[Nessa Quorn]] is a native of [[Prague]].</text></revision></page>
<page><title>Dorran Fisk</title><ns>0</ns><id>37</id><revision><text>{{Infobox person}}'''Dorran Fisk''' is a [[sailor]] who was born in [[Athens]].</text></revision></page>
<page><title>Early life of Dorran Fisk</title><ns>0</ns><id>38</id><revision><text>Born in [[Athens]], [[Dorran Fisk]] works as a [[sailor]].</text></revision></page>
<page><title>Career of Dorran Fisk</title><ns>0</ns><id>39</id><revision><text>[[Dorran Fisk]], born in [[Athens]], is a [[sailor]].</text></revision></page>
<page><title>Family of Dorran Fisk</title><ns>0</ns><id>40</id><revision><text>The [[sailor]] [[Dorran Fisk]] is a native of [[Athens]].</text></revision></page>
<page><title>Talia Wext</title><ns>0</ns><id>41</id><revision><text>{{Infobox person}}'''Talia Wext''' is a [[chemist]] who was born in [[Toronto]].</text></revision></page>
<page><title>Early life of Talia Wext</title><ns>0</ns><id>42</id><revision><text>Born in [[Toronto]], [[Talia Wext]] works as a [[chemist]].</text></revision></page>
<page><title>Career of Talia Wext</title><ns>0</ns><id>43</id><revision><text>[[Talia Wext]], born in [[Toronto]], is a [[chemist]].</text></revision></page>
<page><title>Family of Talia Wext</title><ns>0</ns><id>44</id><revision><text>The [[chemist]] [[Talia Wext]] is a native of [[Toronto]].</text></revision></page>
<page><title>Bram Ulverton</title><ns>0</ns><id>45</id><revision><text>{{Infobox person}}'''Bram Ulverton''' is a [[butcher]] who was born in [[Tokyo]].</text></revision></page>
<page><title>Early life of Bram Ulverton</title><ns>0</ns><id>46</id><revision><text>Born in [[Tokyo]], [[Bram Ulverton]] works as a [[butcher]].</text></revision></page>
<page><title>Career of Bram Ulverton</title><ns>0</ns><id>47</id><revision><text>[[Bram Ulverton]], born in [[Tokyo]], is a [[butcher]].</text></revision></page>
<page><title>Family of Bram Ulverton</title><ns>0</ns><id>48</id><revision><text>The [[butcher]] [[Bram Ulverton]] is a native of [[Tokyo]].</text></revision></page>
<page><title>Selka Marrin</title><ns>0</ns><id>49</id><revision><text>{{Infobox person}}'''Selka Marrin''' is a [[judge]] who was born in [[Geneva]].</text></revision></page>
<page><title>Early life of Selka Marrin</title><ns>0</ns><id>50</id><revision><text>Born in [[Geneva]], [[Selka Marrin]] works as a [[judge]].</text></revision></page>
<page><title>Career of Selka Marrin</title><ns>0</ns><id>51</id><revision><text>[[Selka Marrin]], born in [[Geneva]], is a [[judge]].</text></revision></page>
<page><title>Family of Selka Marrin</title><ns>0</ns><id>52</id><revision><text>The [[judge]] [[Selka Marrin]] is a native of [[Geneva]].</text></revision></page>
<page><title>Emric Zoll</title><ns>0</ns><id>53</id><revision><text>{{Infobox person}}'''Emric Zoll''' is a [[teacher]] who was born in [[Glasgow]].</text></revision></page>
<page><title>Early life of Emric Zoll</title><ns>0</ns><id>54</id><revision><text>Born in [[Glasgow]], [[Emric Zoll]] works as a [[teacher]].</text></revision></page>
<page><title>Career of Emric Zoll</title><ns>0</ns><id>55</id><revision><text>[[Emric Zoll]], born in [[Glasgow]], is a [[teacher]].</text></revision></page>
<page><title>Family of Emric Zoll</title><ns>0</ns><id>56</id><revision><text>The [[teacher]] [[Emric Zoll]] is a native of [[Glasgow]].</text></revision></page>
<page><title>Petra Lovak</title><ns>0</ns><id>57</id><revision><text>{{Infobox person}}'''Petra Lovak''' is a [[dancer]] who was born in [[Denver]].</text></revision></page>
<page><title>Early life of Petra Lovak</title><ns>0</ns><id>58</id><revision><text>Born in [[Denver]], [[Petra Lovak]] works as a [[dancer]].</text></revision></page>
<page><title>Career of Petra Lovak</title><ns>0</ns><id>59</id><revision><text>[[Petra Lovak]], born in [[Denver]], is a [[dancer]].</text></revision></page>
<page><title>Family of Petra Lovak</title><ns>0</ns><id>60</id><revision><text>The [[dancer]] [[Petra Lovak]] is a native of [[Denver]].</text></revision></page>
<page><title>Rollo Garvik</title><ns>0</ns><id>61</id><revision><text>{{Infobox person}}'''Rollo Garvik''' is a [[priest]] who was born in [[Mumbai]].</text></revision></page>
<page><title>Early life of Rollo Garvik</title><ns>0</ns><id>62</id><revision><text>Born in [[Mumbai]], [[Rollo Garvik]] works as a [[priest]].</text></revision></page>
<page><title>Career of Rollo Garvik</title><ns>0</ns><id>63</id><revision><text>[[Rollo Garvik]], born in [[Mumbai]], is a [[priest]].</text></revision></page>
<page><title>Family of Rollo Garvik</title><ns>0</ns><id>64</id><revision><text>The [[priest]] [[Rollo Garvik]] is a native of [[Mumbai]].</text></revision></page>
<page><title>Zadie Hollin</title><ns>0</ns><id>65</id><revision><text>{{Infobox person}}'''Zadie Hollin''' is a [[photographer]] who was born in [[Warsaw]].</text></revision></page>
<page><title>Early life of Zadie Hollin</title><ns>0</ns><id>66</id><revision><text>Born in [[Warsaw]], [[Zadie Hollin]] works as a [[photographer]].</text></revision></page>
<page><title>Career of Zadie Hollin</title><ns>0</ns><id>67</id><revision><text>[[Zadie Hollin]], born in [[Warsaw]], is a [[photographer]].</text></revision></page>
<page><title>Family of Zadie Hollin</title><ns>0</ns><id>68</id><revision><text>The [[photographer]] [[Zadie Hollin]] is a native of [[Warsaw]].</text></revision></page>
<page><title>Fenn Corbray</title><ns>0</ns><id>69</id><revision><text>{{Infobox person}}'''Fenn Corbray''' is a [[soldier]] who was born in [[Naples]].</text></revision></page>
<page><title>Early life of Fenn Corbray</title><ns>0</ns><id>70</id><revision><text>Born in [[Naples]], [[Fenn Corbray]] works as a [[soldier]].</text></revision></page>
<page><title>Career of Fenn Corbray</title><ns>0</ns><id>71</id><revision><text>[[Fenn Corbray]], born in [[Naples]], is a [[soldier]].</text></revision></page>
<page><title>Family of Fenn Corbray</title><ns>0</ns><id>72</id><revision><text>The [[soldier]] [[Fenn Corbray]] is a native of [[Naples]].</text></revision></page>
<page><title>Anka Drewitt</title><ns>0</ns><id>73</id><revision><text>{{Infobox person}}'''Anka Drewitt''' is a [[surgeon]] who was born in [[Seattle]].</text></revision></page>
<page><title>Early life of Anka Drewitt</title><ns>0</ns><id>74</id><revision><text>Born in [[Seattle]], [[Anka Drewitt]] works as a [[surgeon]].</text></revision></page>
<page><title>Career of Anka Drewitt</title><ns>0</ns><id>75</id><revision><text>[[Anka Drewitt]], born in [[Seattle]], is a [[surgeon]].</text></revision></page>
<page><title>Family of Anka Drewitt</title><ns>0</ns><id>76</id><revision><text>The [[surgeon]] [[Anka Drewitt]] is a native of [[Seattle]].</text></revision></page>
<page><title>Lucan Strell</title><ns>0</ns><id>77</id><revision><text>{{Infobox person}}'''Lucan Strell''' is a [[mechanic]] who was born in [[Munich]].</text></revision></page>
<page><title>Early life of Lucan Strell</title><ns>0</ns><id>78</id><revision><text>Born in [[Munich]], [[Lucan Strell]] works as a [[mechanic]].</text></revision></page>
<page><title>Career of Lucan Strell</title><ns>0</ns><id>79</id><revision><text>[[Lucan Strell]], born in [[Munich]], is a [[mechanic]].</text></revision></page>
<page><title>Family of Lucan Strell</title><ns>0</ns><id>80</id><revision><text>The [[mechanic]] [[Lucan Strell]] is a native of [[Munich]].</text></revision></page>
<page><title>Vellmark</title><ns>0</ns><id>81</id><revision><text>{{Infobox settlement}}'''Vellmark''' is a town in [[Portugal]].</text></revision></page>
<page><title>Geography of Vellmark</title><ns>0</ns><id>82</id><revision><text>[[Vellmark]] lies in [[Portugal]].</text></revision></page>
<page><title>History of Vellmark</title><ns>0</ns><id>83</id><revision><text>[[Vellmark]], located in [[Portugal]], is an old port.</text></revision></page>
<page><title>Economy of Vellmark</title><ns>0</ns><id>84</id><revision><text>The market of [[Vellmark]] is the oldest in [[Portugal]].</text></revision></page>
<page><title>Ostrary</title><ns>0</ns><id>85</id><revision><text>{{Infobox settlement}}'''Ostrary''' is a town in [[Kenya]].</text></revision></page>
<page><title>Geography of Ostrary</title><ns>0</ns><id>86</id><revision><text>[[Ostrary]] lies in [[Kenya]].</text></revision></page>
<page><title>History of Ostrary</title><ns>0</ns><id>87</id><revision><text>[[Ostrary]], located in [[Kenya]], is an old port.</text></revision></page>
<page><title>Economy of Ostrary</title><ns>0</ns><id>88</id><revision><text>The market of [[Ostrary]] is the oldest in [[Kenya]].</text></revision></page>
<page><title>Quenby Sound</title><ns>0</ns><id>89</id><revision><text>{{Infobox settlement}}'''Quenby Sound''' is a town in [[Chile]].</text></revision></page>
<page><title>Geography of Quenby Sound</title><ns>0</ns><id>90</id><revision><text>[[Quenby Sound]] lies in [[Chile]].</text></revision></page>
<page><title>History of Quenby Sound</title><ns>0</ns><id>91</id><revision><text>[[Quenby Sound]], located in [[Chile]], is an old port.</text></revision></page>
<page><title>Economy of Quenby Sound</title><ns>0</ns><id>92</id><revision><text>The market of [[Quenby Sound]] is the oldest in [[Chile]].</text></revision></page>
<page><title>Darrowmere</title><ns>0</ns><id>93</id><revision><text>{{Infobox settlement}}'''Darrowmere''' is a town in [[Finland]].</text></revision></page>
<page><title>Geography of Darrowmere</title><ns>0</ns><id>94</id><revision><text>[[Darrowmere]] lies in [[Finland]].</text></revision></page>
<page><title>History of Darrowmere</title><ns>0</ns><id>95</id><revision><text>[[Darrowmere]], located in [[Finland]], is an old port.</text></revision></page>
<page><title>Economy of Darrowmere</title><ns>0</ns><id>96</id><revision><text>The market of [[Darrowmere]] is the oldest in [[Finland]].</text></revision></page>
</mediawiki>
